export const $ = (id) => document.getElementById(id);

/** Text goes in as `textContent`, so that a name can never become markup. */
export function element(tag, properties = {}, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children.filter(Boolean));
  return made;
}

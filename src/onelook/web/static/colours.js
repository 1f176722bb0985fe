const FIRST = ["#2578f5", "#ff8014", "#10b068", "#e8345c", "#9658f0", "#d9a800", "#14b4cc", "#f060b8"];

/** As in drawn pictures: a chosen few, then hues a golden angle apart. */
export const colourOf = (label) => FIRST[label] ?? `hsl(${(209 + label * 222.5) % 360} 70% 48%)`;

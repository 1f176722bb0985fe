// Each in English and in Chinese. {0} and {1} take values.
const WORDS = {
  language: ["中文", "English"],
  tally: ["{0} of {1} labelled", "已标注 {0} / {1}"],
  saved: ["✓ Saved", "✓ 已保存"],
  saving: ["Saving…", "正在保存…"],
  unsaved: ["Not saved", "未保存"],
  failed: ["Not saved: {0}", "未保存：{0}"],
  conflict: ["Not saved: another tab or program has changed these labels.", "未保存：其他标签页或程序已修改此标注。"],
  offline: ["onelook label is not running.", "onelook label 未在运行。"],
  retry: ["Try again", "重试"],
  mine: ["Overwrite with mine", "用我的覆盖"],
  theirs: ["Load theirs", "载入对方的"],
  discard: ["Discard my changes", "放弃我的修改"],
  show: ["Which pictures to show", "显示哪些图片"],
  order: ["Their order", "排列顺序"],
  all: ["All pictures", "全部图片"],
  unlabelled: ["Unlabelled", "未标注"],
  labelled: ["Labelled", "已标注"],
  problems: ["With problems", "有问题的"],
  withClass: ["With {0}", "含有 {0}"],
  byName: ["By name", "按名称"],
  byDoubt: ["Least sure first", "模型最不确定的优先"],
  byDisagreement: ["Likely mistakes first", "疑似标错的优先"],
  surveying: ["Reading the labels…", "正在读取标注…"],
  scanning: ["The model has seen {0} of {1}…", "模型已查看 {0} / {1}…"],
  none: ["No picture matches.", "没有符合条件的图片。"],
  previous: ["Previous picture", "上一张"],
  next: ["Next picture", "下一张"],
  draw: ["Draw", "画框"],
  undo: ["Undo", "撤销"],
  redo: ["Redo", "重做"],
  fit: ["Fit to the window", "适应窗口"],
  classes: ["Classes", "类别"],
  newClass: ["+ New class", "+ 新类别"],
  whatIsIt: ["Name this class", "输入类别名称"],
  boxes: ["In this picture", "本图的标注"],
  noBoxes: ["Drag on the picture to draw a box.", "在图片上拖动即可画框。"],
  isBackground: ["No objects: a background picture.", "没有目标：背景图片。"],
  difficult: ["Difficult", "困难"],
  background: ["No objects", "无目标"],
  remove: ["Delete", "删除"],
  accept: ["Accept", "采纳"],
  acceptAll: ["Accept all ({0})", "全部采纳（{0}）"],
  model: ["Model", "模型"],
  noModel: ["Label about 20 pictures, then train: the model will suggest the rest.", "先标注约 20 张图片再训练，模型会为其余图片给出建议。"],
  hasModel: ["Dashed boxes are suggestions. They are not saved until you accept them.", "虚线框是建议，采纳之前不会保存。"],
  running: ["Training. You can go on labelling.", "正在训练，可以继续标注。"],
  done: ["Trained on {0} pictures, AP50 {1}. Saved in {2}.", "已用 {0} 张图片训练，AP50 {1}。保存在 {2}。"],
  train: ["Train", "训练"],
  cancel: ["Cancel", "取消"],
  time: ["How long to train", "训练时长"],
  minute1: ["1 minute", "1 分钟"],
  minute3: ["3 minutes", "3 分钟"],
  minute10: ["10 minutes", "10 分钟"],
  keys: ["Keys", "快捷键"],
  close: ["Close", "关闭"],
  ok: ["OK", "确定"],
};

const KEYS = [
  ["W", "Draw a box, even over another", "画框（可画在其他框上）"],
  ["A / D", "Previous / next picture", "上一张 / 下一张"],
  ["Del", "Delete the box, or dismiss the suggestion", "删除框，或忽略建议"],
  ["1 … 9, 0", "Choose the next box's class, or that of a box that you clicked", "选择下一个框的类别，或修改所点击的框的类别"],
  ["← ↑ → ↓", "Move the box by a pixel", "将框移动一个像素"],
  ["H", "Mark the box as difficult (VOC only)", "标记为困难（仅 VOC）"],
  ["B", "Mark the picture as having no objects", "标记为无目标的背景图片"],
  ["Enter", "Accept the selected suggestion", "采纳选中的建议"],
  ["Shift + Enter", "Accept all suggestions", "采纳全部建议"],
  ["Ctrl + Z / Y", "Undo / redo", "撤销 / 重做"],
  ["+ / − / F", "Zoom, as the wheel does / fit", "缩放（也可用滚轮）/ 适应窗口"],
  ["Space", "Hold and drag to pan; so does the right button", "按住并拖动以平移（也可用右键）"],
  ["Esc", "Deselect, or stop drawing", "取消选择或画框"],
  ["?", "This list", "本列表"],
];

let chinese = (localStorage.language ?? navigator.language).startsWith("zh");

export const say = (key, ...values) => WORDS[key][+chinese].replace(/\{(\d)\}/g, (_, n) => values[n]);

/** Fills in the page's fixed text. With `other`, in the other language from now on. */
export function translate(other = false) {
  if (other) localStorage.language = (chinese = !chinese) ? "zh" : "en";
  document.documentElement.lang = chinese ? "zh-CN" : "en";
  for (const [data, property] of [["text", "textContent"], ["title", "title"], ["hint", "placeholder"]]) {
    for (const element of document.querySelectorAll(`[data-${data}]`)) element[property] = say(element.dataset[data]);
  }
  const table = document.querySelector("#keys table");
  table.replaceChildren();
  for (const [keys, ...meanings] of KEYS) {
    const row = table.insertRow();
    for (const text of [keys, meanings[+chinese]]) row.insertCell().textContent = text;
  }
}

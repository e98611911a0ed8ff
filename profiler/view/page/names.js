// Fitting a name into a width, giving up first the parts that say least about it.

/**
 * The name without directories, then without one namespace or package after another:
 * "v8::internal::Heap::Sweep", "…internal::Heap::Sweep", "…Heap::Sweep", "…Sweep".
 * @param {string} name
 */
function shorterForms(name) {
  const forms = [name, name.replace(/(?<=^|[ :])(?:\/[^/ :]+)+\/(?=\S)/g, "…/")];
  // Java has a result type before the name, and parameters after it.
  const method = /^[\w.$[\]]+ ([\w.$<>/]+)\(.*\)$/.exec(name)?.[1];
  if (method) forms.push(method);
  const qualifier = method ? /^[\w$]+\./ : /^(?:\w+(?:<\.\.\.>)?|\(anonymous namespace\))::/;
  for (let rest = method ?? forms[1]; qualifier.test(rest);) {
    rest = rest.replace(qualifier, "");
    forms.push(`…${rest}`);
  }
  return forms;
}

/** Every text is drawn in one font. @type {Map<string, {text: string, width: number}[]>} */
const measuredForms = new Map();

/**
 * @param {CanvasRenderingContext2D} context
 * @param {string} name
 * @param {number} room in pixels
 */
export function fitName(context, name, room) {
  if (room < 20) return "";
  let forms = measuredForms.get(name);
  if (!forms) {
    forms = shorterForms(name).map((text) => ({ text, width: context.measureText(text).width }));
    measuredForms.set(name, forms);
  }
  const { text, width } = forms.find((form) => form.width <= room) ?? forms[forms.length - 1];
  if (width <= room) return text;
  for (let length = Math.floor((text.length * room) / width); length > 1;) {
    const cut = `${text.slice(0, length).replace(/^…|[\ud800-\udbff]$/g, "")}…`;
    const excess = context.measureText(cut).width - room;
    if (excess <= 0) return cut;
    length -= Math.ceil(excess / 12);
  }
  return "";
}

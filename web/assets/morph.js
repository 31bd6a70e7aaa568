// Applies to a page what the server has changed between two renderings of it, and nothing else. So typed text, focus,
// scrolling, what is unfolded and what scripts have added all stay, and a button is not swapped while it is pressed.

/** For each node of the server's last rendering, the node that shows it. @type {WeakMap<Node, ChildNode>} */
const shown = new WeakMap();

/**
 * @param {Node} rendered
 * @param {ChildNode} node its copy on the page
 */
export function pair(rendered, node) {
  shown.set(rendered, node);
  rendered.childNodes.forEach((child, place) => pair(child, node.childNodes[place]));
}

/** Nodes with one key are taken for each other, in their order. An id thus keeps an element from becoming its sibling.
 * @type {(node: Node) => string} */
const keyOf = (node) => (node instanceof Element ? `${node.nodeName}#${node.getAttribute("id")}.${node.classList[0] ?? ""}` : node.nodeName);

/**
 * @param {Element} old
 * @param {Element} fresh
 * @param {Element} node
 */
function morphAttributes(old, fresh, node) {
  for (const name of new Set([...old.getAttributeNames(), ...fresh.getAttributeNames()])) {
    const value = fresh.getAttribute(name);
    if (value === old.getAttribute(name)) continue;
    for (const target of [old, node]) {
      if (value === null) target.removeAttribute(name);
      else target.setAttribute(name, value);
    }
  }
}

/**
 * Nodes are added and removed, but never moved, as that would take their focus.
 * @param {Element} old
 * @param {Element} fresh
 * @param {Element} node
 */
function morphChildren(old, fresh, node) {
  /** By key, how many more of the old nodes than of the fresh ones are left. @type {Map<string, number>} */
  const surplus = new Map();
  /** @type {(child: Node, change: number) => unknown} */
  const count = (child, change) => surplus.set(keyOf(child), (surplus.get(keyOf(child)) ?? 0) + change);
  old.childNodes.forEach((child) => count(child, 1));
  fresh.childNodes.forEach((child) => count(child, -1));
  /** @type {(child: ChildNode) => ChildNode | null} */
  const remove = (child) => {
    const after = child.nextSibling;
    count(child, -1);
    shown.get(child)?.remove();
    child.remove();
    return after;
  };

  let next = old.firstChild;
  for (const child of [...fresh.childNodes]) {
    while (next && keyOf(next) !== keyOf(child) && (surplus.get(keyOf(next)) ?? 0) > 0) next = remove(next);
    if (next && keyOf(next) === keyOf(child)) {
      morph(next, child);
      next = next.nextSibling;
      continue;
    }
    const copy = document.importNode(child, true);
    pair(child, copy);
    count(child, 1);
    if (next) shown.get(next)?.before(copy);
    else node.append(copy);
    old.insertBefore(child, next);
  }
  while (next) next = remove(next);
}

/**
 * Makes `old` equal to `fresh`, and does the same to the page.
 * @param {Node} old a rendering that has been paired with the page
 * @param {Node} fresh
 */
export function morph(old, fresh) {
  const node = shown.get(old);
  if (!node || old.isEqualNode(fresh)) return;
  if (old instanceof Element && fresh instanceof Element && node instanceof Element) {
    morphAttributes(old, fresh, node);
    morphChildren(old, fresh, node);
  } else {
    old.nodeValue = node.nodeValue = fresh.nodeValue;
  }
}

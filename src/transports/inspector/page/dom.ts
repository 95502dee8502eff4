/** Building and updating the document. A string only ever becomes a text node or an attribute's value. */
import { unmasked } from "./format.ts"

export type Child = Node | string | false | undefined | ReadonlyArray<Child>

type Attributes = Record<string, string | undefined>

const nodesOf = (child: Child): Array<Node> => {
  if (!child) return []
  if (typeof child === "string") return [new Text(unmasked(child))]
  return child instanceof Node ? [child] : child.flatMap(nodesOf)
}

/** The attributes that are for people to read. */
const captions = new Set(["title", "alt", "download"])

// The page's policy allows no `style` attribute, but does allow the object model.
const setAttribute = (element: HTMLElement, name: string, value: string) => {
  if (name === "style") element.style.cssText = value
  else element.setAttribute(name, value)
}

/** A string in place of the attributes is the class. */
export const h = (
  tag: keyof HTMLElementTagNameMap,
  attributes: Attributes | string,
  ...children: Array<Child>
) => {
  const element = document.createElement(tag)
  for (const [name, value] of Object.entries(
    typeof attributes === "string" ? { class: attributes } : attributes
  )) {
    if (value) setAttribute(element, name, captions.has(name) ? unmasked(value) : value)
  }
  element.append(...nodesOf(children))
  return element
}

const morph = (old: ChildNode, fresh: Node) => {
  if (old.isEqualNode(fresh)) return
  if (!(old instanceof HTMLElement && fresh instanceof HTMLElement) || old.tagName !== fresh.tagName)
    return old.replaceWith(fresh)
  for (const name of old.getAttributeNames()) if (!fresh.hasAttribute(name)) old.removeAttribute(name)
  for (const { name, value } of fresh.attributes)
    if (old.getAttribute(name) !== value) setAttribute(old, name, value)
  morphChildren(old, [...fresh.childNodes])
}

const morphChildren = (parent: HTMLElement, fresh: ReadonlyArray<Node>) => {
  const olds = [...parent.childNodes]
  for (const old of olds.slice(fresh.length)) old.remove()
  fresh.forEach((node, index) => {
    const old = olds[index]
    if (old) morph(old, node)
    else parent.append(node)
  })
}

/** Changes only what differs, so that selection and scrolling outlast an update. Focus stays with its `id`. */
export const render = (parent: HTMLElement, ...children: Array<Child>) => {
  const focused = document.activeElement?.id
  morphChildren(parent, nodesOf(children))
  if (focused && document.activeElement?.id !== focused)
    document.getElementById(focused)?.focus({ preventScroll: true })
}

export const byId = <Kind extends HTMLElement>(id: string, kind: new () => Kind): Kind => {
  const element = document.getElementById(id)
  if (element instanceof kind) return element
  throw new Error(`The page has no ${kind.name} #${id}`)
}

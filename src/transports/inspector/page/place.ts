/** All that the page shows follows from its address, so that any view can be linked to. */
import type { Extent } from "../../../application/inspector/reports.ts"

/** The filters that have no field, and are set by links. */
export const linkedFilterNames = ["owner", "failureClass", "failedStep", "error"] as const

export const filterNames = ["search", "state", "agent", "tenant", ...linkedFilterNames] as const

export const extentNames = ["messages", "artifacts", "children", "parts", "characters", "spans"] as const

const names = [...filterNames, "before", "view", "task", "event", "generation", ...extentNames] as const

type Name = (typeof names)[number]

export type Place = { readonly [Key in Name]?: string | undefined }

/** Leaves out what is unset or empty. */
export const queryOf = (values: Record<string, string | undefined>) =>
  new URLSearchParams(
    Object.entries(values).flatMap(([name, value]) => (value ? [[name, value]] : []))
  ).toString()

const placeInAddress = (): Place => {
  const given = new URLSearchParams(location.hash.slice(1))
  return Object.fromEntries(names.map((name) => [name, given.get(name) || undefined]))
}

let current = placeInAddress()
let writing: number | undefined

export const here = () => current

export const linkTo = (change: Place) => `#${queryOf({ ...current, ...change })}`

/** Those parts of the place. */
export const only = (kept: ReadonlyArray<Name>): Place =>
  Object.fromEntries(kept.map((name) => [name, current[name]]))

export const without = (dropped: ReadonlyArray<Name>): Place =>
  Object.fromEntries(dropped.map((name) => [name, undefined]))

/** To the list with these filters and no others, which on a narrow page must take the screen. */
export const linkToList = (filters: Place) =>
  linkTo({ ...without([...filterNames, "before"]), view: "list", ...filters })

export const linkToExtent = (name: keyof Extent, count: number) => linkTo({ [name]: String(count) })

/** With no event, the task is followed as it grows. */
export const atEvent = (version?: number): Place => ({ event: version?.toString(), generation: undefined })

export const atTask = (task: string | undefined): Place => ({
  task,
  ...without(["view", "event", "generation", ...extentNames])
})

const moves = new EventTarget()

export const onMove = (listener: () => void) => moves.addEventListener("move", listener)

const arrive = (place: Place) => {
  clearTimeout(writing)
  current = place
  moves.dispatchEvent(new Event("move"))
}

/** Adds nothing to the browser's history. The address follows a moment later, as browsers ration changes to it. */
export const move = (change: Place) => {
  arrive({ ...current, ...change })
  const { hash } = location
  // A link that was followed meanwhile has changed the address already, though its `hashchange` may be yet to come.
  writing = window.setTimeout(() => {
    if (location.hash === hash) history.replaceState(null, "", linkTo({}))
  }, 100)
}

/** A move that Back undoes. */
export const visit = (change: Place) => {
  history.replaceState(null, "", linkTo({}))
  history.pushState(null, "", linkTo(change))
  arrive({ ...current, ...change })
}

addEventListener("hashchange", () => arrive(placeInAddress()))

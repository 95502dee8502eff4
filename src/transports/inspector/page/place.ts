/** All that the page shows follows from its address, so that any view can be linked to. */

export const filterNames = ["search", "state", "agent", "tenant"] as const

const names = [...filterNames, "before", "task", "event", "generation"] as const

export type Place = { readonly [Name in (typeof names)[number]]?: string | undefined }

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

/** With no event, the task is followed as it grows. */
export const atEvent = (version?: number): Place => ({ event: version?.toString(), generation: undefined })

export const atTask = (task: string | undefined): Place => ({ task, ...atEvent() })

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

addEventListener("hashchange", () => arrive(placeInAddress()))

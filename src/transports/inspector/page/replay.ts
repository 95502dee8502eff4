/** The controls that choose a moment. The slider goes by events, of which those that clients see are generations. */
import type { TaskReport } from "../../../application/inspector/reports.ts"
import { byId, render } from "./dom.ts"
import { number } from "./format.ts"
import { atEvent, here, move } from "./place.ts"

const bar = byId("replay", HTMLElement)
const slider = byId("slider", HTMLInputElement)
const generation = byId("generation", HTMLInputElement)
const latest = byId("latest", HTMLButtonElement)

const paintSlider = () =>
  slider.style.setProperty("--at", String((slider.valueAsNumber - 1) / (Number(slider.max) - 1) || 0))

/** The last event is the place from which the task is followed. */
export const goToEvent = (version: number) => {
  if (bar.hidden) return
  const last = Number(slider.max)
  slider.valueAsNumber = Math.min(Math.max(1, version), last)
  paintSlider()
  move(atEvent(version < last ? slider.valueAsNumber : undefined))
}

export const stepBy = (events: number) => goToEvent(slider.valueAsNumber + events)

export const showReplay = (report: TaskReport | undefined) => {
  bar.hidden = !report?.head.version
  if (report === undefined) return
  const { head, shown } = report
  const place = here()
  slider.max = String(head.version)
  // The slider may be ahead of the report, and must not be pulled back to it.
  slider.value = place.event ?? String(place.generation ? shown.version : head.version)
  slider.ariaValueText = `Event ${shown.version} of ${head.version}, generation ${shown.generation}`
  paintSlider()
  generation.max = String(head.generation)
  generation.style.setProperty("--digits", String(generation.max.length))
  if (document.activeElement !== generation) generation.value = String(shown.generation)
  latest.disabled = place.event === undefined && place.generation === undefined
  render(byId("position", HTMLElement), `of ${number(head.generation)}`)
}

export const startReplay = () => {
  slider.addEventListener("input", () => stepBy(0))
  generation.addEventListener("input", () => {
    if (generation.validity.valid) move({ event: undefined, generation: String(generation.valueAsNumber) })
  })
  byId("earlier", HTMLElement).addEventListener("click", () => stepBy(-1))
  byId("later", HTMLElement).addEventListener("click", () => stepBy(1))
  latest.addEventListener("click", () => goToEvent(Infinity))
}

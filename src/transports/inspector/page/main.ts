import { byId } from "./dom.ts"
import { focusSearch, openNeighbour, startList } from "./list.ts"
import { startOverview } from "./overview.ts"
import { atTask, here, linkTo, onMove } from "./place.ts"
import { goToEvent, startReplay, stepBy } from "./replay.ts"
import { startTask } from "./task.ts"

const shortcuts = new Map<string, () => void>([
  ["j", () => openNeighbour(1)],
  ["k", () => openNeighbour(-1)],
  ["ArrowLeft", () => stepBy(-1)],
  ["ArrowRight", () => stepBy(1)],
  ["Home", () => goToEvent(1)],
  ["End", () => goToEvent(Infinity)],
  ["/", focusSearch]
])

const typedIn = "select, input:not([type=range], [type=checkbox])"

addEventListener("keydown", (event) => {
  const { target, key, altKey, ctrlKey, metaKey } = event
  const shortcut = shortcuts.get(key)
  if (target instanceof HTMLElement && target.matches(typedIn)) {
    if (key === "Escape") target.blur()
  } else if (shortcut && !(altKey || ctrlKey || metaKey)) {
    event.preventDefault()
    shortcut()
  }
})

/** A narrow page has room for the list, or for what was chosen from it. */
const choosePane = () => {
  const { task, view = task ? "task" : "list" } = here()
  document.body.dataset.view = view
  byId("back", HTMLAnchorElement).href = linkTo(atTask(undefined))
  byId("to-overview", HTMLAnchorElement).href = linkTo({ ...atTask(undefined), view: "overview" })
}

onMove(choosePane)
choosePane()
startOverview()
startList()
startReplay()
startTask()

/** What a task that was canceled, failed or was rejected has to undo. */
import type { LogEvent, StepRecorded, StepStarted } from "./events.ts"

export interface OwedUndo extends Pick<StepStarted, "name"> {
  /** Which of the task's turns ran the step, from 1. */
  readonly turn: number
  /** Missing if the step began and it is not known how it ended. */
  readonly outcome: StepRecorded | undefined
}

/** What the names of the clean-up's own steps begin with. */
export const cleanUpPrefix = "clean-up:"

/** The clean-up's step that undoes a turn's. */
export const undoStep = (undo: StepStarted["undo"], { turn, name }: Pick<OwedUndo, "turn" | "name">) =>
  `${cleanUpPrefix}${undo}:${turn}:${name}`

interface Progress extends OwedUndo, Pick<StepStarted, "atomic"> {
  /** Tries that began and did not plainly fail. One that timed out may have gone through. */
  readonly unsettled: number
}

/** The steps to compensate, latest first, by each step's last event. */
export const owedUndos = (log: ReadonlyArray<LogEvent>): ReadonlyArray<OwedUndo> => {
  const steps = new Map<string, Progress>()
  let turn = 0
  for (const event of log) {
    if (event.type === "MessageAccepted") turn++
    if (event.type !== "StepStarted" && event.type !== "StepRecorded" && event.type !== "StepFailed") continue
    const key = `${turn} ${event.name}`
    const known = steps.get(key)
    steps.delete(key)
    if (event.type === "StepStarted" && event.undo === "compensate") {
      const { name, atomic } = event
      steps.set(key, { name, atomic, turn, outcome: undefined, unsettled: (known?.unsettled ?? 0) + 1 })
    } else if (known && event.type === "StepRecorded") steps.set(key, { ...known, outcome: event })
    else if (known && event.type === "StepFailed")
      steps.set(key, { ...known, unsettled: known.unsettled - Number(event.error.name !== "TimedOut") })
  }
  return [...steps.values()]
    .filter(({ unsettled, atomic, outcome }) => outcome || (unsettled > 0 && !atomic))
    .reverse()
}

/** The log up to the end of its turn of that number. */
export const throughTurn = (log: ReadonlyArray<LogEvent>, turn: number) => {
  let seen = 0
  const next = log.findIndex(({ type }) => type === "MessageAccepted" && ++seen > turn)
  return next < 0 ? log : log.slice(0, next)
}

/** Errors that escape an agent's code, such as a rejection that nothing awaits or a throw from a timer. */
import { AsyncLocalStorage } from "node:async_hooks"

/** Holds what to do with such an error, for all that a run has begun. */
const owner = new AsyncLocalStorage<(error: unknown) => void>()

/**
 * Node asks its monitors before it looks for a handler. So a handler exists only for the one error that is a run's,
 * and every other error meets Node's own behaviour, or the app's listeners, as if this were not here.
 */
const monitor = (error: unknown) => {
  const onStray = owner.getStore()
  if (onStray === undefined) return
  if (!process.hasUncaughtExceptionCaptureCallback())
    process.setUncaughtExceptionCaptureCallback(() => process.setUncaughtExceptionCaptureCallback(null))
  owner.exit(() => onStray(error))
}

let isMonitoring = false

/** Runs `start`. An error that then escapes from what it has begun goes to `onStray`, and the process lives. */
export const containing = <A>(onStray: (error: unknown) => void, start: () => A): A => {
  // It is never removed, since a promise can outlive its engine.
  if (!isMonitoring) process.on("uncaughtExceptionMonitor", monitor)
  isMonitoring = true
  return owner.run(onStray, start)
}

/** Hints between nodes that a log has grown. They may be lost, late or repeated: a poll backs them. */
import * as Context from "effect/Context"
import * as Layer from "effect/Layer"
import * as Stream from "effect/Stream"

/** A task's log has reached `version`. */
export interface Hint {
  readonly taskId: string
  readonly version: number
  /** The task now waits for a worker. */
  readonly waiting: boolean
}

/** Every store provides it, if only as `layerPolling()`. */
export class Wakeups extends Context.Service<
  Wakeups,
  {
    /** Tells other nodes of a commit. Returns at once and never fails. */
    readonly announce: (hint: Hint) => void
    /** Other nodes' hints. `missed` says that some may have been lost, as after a reconnection. */
    readonly hints: Stream.Stream<Hint | "missed">
    /** How often a node should look for changes that no hint told it of. */
    readonly pollMillis: number
  }
>()("a2a-ledger/Wakeups") {}

/** For a store that cannot tell other nodes anything. */
export const layerPolling = (pollMillis = 500) =>
  Layer.succeed(Wakeups, { announce: () => {}, hints: Stream.never, pollMillis })

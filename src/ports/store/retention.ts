/** Removing what has grown old. A store may leave this port out; its tasks are then kept for ever. */
import * as Context from "effect/Context"
import type * as Stream from "effect/Stream"
import type { StoreError } from "./task-store.ts"

/** What a purge is to remove. */
export interface Sweep {
  /** Epoch milliseconds. */
  readonly tasksEndedBefore: number
  readonly keysCreatedBefore: number
  /** Every agent's, unless given. */
  readonly agents?: ReadonlyArray<string> | undefined
  /** Counts, and removes nothing. */
  readonly dryRun?: boolean | undefined
}

/** What one batch of a purge has removed, or would have. */
export interface Purged {
  readonly tasks: number
  /** Tasks that are old enough, and stay because a webhook or a consumer has yet to get all of them. */
  readonly held: number
  readonly keys: number
}

/** Whose data to erase: all that matches both of those that are given. `""` is the anonymous owner, or the default tenant. */
export interface Whose {
  readonly owner?: string | undefined
  readonly tenant?: string | undefined
}

/** Optional. `purge` and a retention policy need it. */
export class Retention extends Context.Service<
  Retention,
  {
    /**
     * Removes terminal tasks, each whole or not at all, and then keys. A key stays for as long as its task does.
     * Each element is one batch of bounded size, done only when it is pulled.
     */
    readonly purge: (sweep: Sweep) => Stream.Stream<Purged, StoreError>
    /**
     * Removes all their tasks, in any state and whoever waits for them, each whole, and then all their keys, in batches
     * as `purge` does. By the stream's end none of it is left where the store can reach. `erase` needs it.
     */
    readonly erase?: (whose: Whose) => Stream.Stream<Purged, StoreError>
  }
>()("a2a-ledger/Retention") {}

import * as Effect from "effect/Effect"
import type { TaskFold } from "../../domain/task/fold.ts"
import type { Head } from "../../domain/task/row.ts"
import { emptyView } from "../../domain/task/view.ts"
import type { DecodedCommit } from "./commit.ts"
import { emptyHead, weightOfHead } from "./read.ts"
import { noSnapshot } from "./snapshot-policy.ts"

/** How many commits stay in memory: few, since keeping them costs garbage collection, until a reader has missed one. */
const recentCommits = { atFirst: 2, onceMissed: 16 }
const recentBytes = 2 ** 20
/** A task that is no heavier than this keeps its content, even when only subscribers use it. */
const lightBytes = 64 * 1024

/** A task that something on this node is using. It holds committed state only, and is dropped when unused. */
export class OpenTask {
  readonly id: string
  head: Head
  snapshot = noSnapshot
  holders = 0
  /** How many of the holders only read frames. */
  cursors = 0
  /** The fold has lost its content, and is good for cursors only until the task is loaded again. */
  isShed = false
  /** The latest commits, so that subscribers who keep up never read the store. */
  #recent: Array<DecodedCommit> = []
  #recentBytes = 0
  #recentCommits = recentCommits.atFirst
  readonly #waiters = new Set<() => void>()

  constructor(id: string) {
    this.id = id
    this.head = emptyHead(id)
  }

  get fold(): TaskFold {
    return this.head.fold
  }

  /** Moves on by `commit`, or jumps to a head that was loaded. */
  advance(head: Head, commit?: DecodedCommit): void {
    this.head = head
    if (commit === undefined) {
      this.#recent = []
      this.#recentBytes = 0
      return
    }
    this.#recent.push(commit)
    this.#recentBytes += commit.bytes
    this.#keepRecent(recentBytes, 1)
  }

  /** Forgets the messages and artifacts of a task that is not light. A cursor needs only the ids and the version. */
  shed(): void {
    if (weightOfHead(this.head) <= lightBytes) return
    const { view, turn } = this.fold
    const fold: TaskFold = {
      ...this.fold,
      view: { ...emptyView(view.id, view.contextId), status: { state: view.status.state } },
      turn: turn && { ...turn, message: { messageId: "", role: "ROLE_USER", parts: [] }, request: {} },
      reply: undefined
    }
    this.head = { ...this.head, fold }
    this.isShed = true
    this.#keepRecent(lightBytes, 0)
  }

  #keepRecent(bytes: number, fewestCommits: number): void {
    while (
      this.#recent.length > this.#recentCommits ||
      (this.#recentBytes > bytes && this.#recent.length > fewestCommits)
    ) {
      this.#recentBytes -= this.#recent.shift()?.bytes ?? 0
    }
  }

  /** The commits with the events after `version`, unless they have left memory. */
  recentAfter(version: number): ReadonlyArray<DecodedCommit> | undefined {
    const oldest = this.#recent[0]
    if (oldest && oldest.after <= version) return this.#recent.filter((commit) => commit.version > version)
    if (oldest) this.#recentCommits = recentCommits.onceMissed
    return undefined
  }

  /** Waits until `isDone`, which is asked now and at each `signal`. */
  until(isDone: () => boolean): Effect.Effect<void> {
    return Effect.callback((resume) => {
      const check = () => {
        if (isDone() && this.#waiters.delete(check)) resume(Effect.void)
      }
      this.#waiters.add(check)
      check()
      return Effect.sync(() => this.#waiters.delete(check))
    })
  }

  signal(): void {
    for (const check of this.#waiters) check()
  }
}

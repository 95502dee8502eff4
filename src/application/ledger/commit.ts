import type { LogEvent } from "../../domain/task/events.ts"
import { Frame } from "../../domain/task/frames.ts"
import { responseOf } from "../../domain/task/traits.ts"
import type { TaskView } from "../../domain/task/view.ts"
import { type Commit, StoreError } from "../../ports/store/task-store.ts"
import { countValues } from "../../support/json-size.ts"
import { isNewerCommit, readCommitBody } from "./codec.ts"

export const damagedLog = (taskId: string, version: number) =>
  new StoreError({
    kind: "rejected",
    message: `The log of task ${taskId} is damaged after version ${version}: run an audit`
  })

/** Why a commit could not be decoded. */
export const unreadable = (taskId: string, { after, body }: Commit) =>
  isNewerCommit(body)
    ? new StoreError({
        kind: "rejected",
        message: `The task ${taskId} was written by a newer version of a2a-ledger: upgrade this node`
      })
    : damagedLog(taskId, after)

/** A commit with its events decoded. */
export class DecodedCommit {
  readonly after: number
  readonly version: number
  readonly generation: number
  readonly hash: string
  readonly bytes: number
  readonly values: number
  readonly events: ReadonlyArray<LogEvent>
  #frames: ReadonlyArray<Frame> | undefined

  constructor(
    commit: Commit,
    events: ReadonlyArray<LogEvent>,
    bytes = Buffer.byteLength(commit.body),
    values = countValues(commit.body)
  ) {
    this.after = commit.after
    this.version = commit.version
    this.generation = commit.generation
    this.hash = commit.hash
    this.bytes = bytes
    this.values = values
    this.events = events
  }

  /** `undefined` if the commit is damaged. */
  static read(commit: Commit): DecodedCommit | undefined {
    const events = readCommitBody(commit.body)?.events
    return events?.length === commit.version - commit.after ? new DecodedCommit(commit, events) : undefined
  }

  /** Made once, however many subscribers ask. */
  frames({ id: taskId, contextId }: Pick<TaskView, "id" | "contextId">): ReadonlyArray<Frame> {
    return (this.#frames ??= this.events
      .map((event) => responseOf({ taskId, contextId }, event))
      .filter((response) => response !== undefined)
      .map((response, index, all) => new Frame(this.generation - all.length + index + 1, response)))
  }
}

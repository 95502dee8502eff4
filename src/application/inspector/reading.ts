/** One task's log, read once and then followed, from which any of its moments is a short fold away. */
import * as Effect from "effect/Effect"
import * as Semaphore from "effect/Semaphore"
import * as Stream from "effect/Stream"
import { type Child, hasChild, isSendStep, sendStep } from "../../domain/task/children.ts"
import { type LogEvent, type RecordedError, unwrapped } from "../../domain/task/events.ts"
import { evolve, foldEvents } from "../../domain/task/evolve.ts"
import { initial, type TaskFold } from "../../domain/task/fold.ts"
import type { Part } from "../../domain/protocol/index.ts"
import { type Commit, type StoreError, TaskStore } from "../../ports/store/task-store.ts"
import { entriesOf, type LogEntry, whyUnread } from "../audit/history.ts"
import { commitsAfter } from "../ledger/read.ts"
import { Timeline } from "./timeline.ts"

/** Folds share their content, so a checkpoint costs little. */
const eventsPerCheckpoint = 256

const tooLarge =
  "The rest of this log is too large to show beside a server. `a2a-ledger inspect` shows all of it."

const partsOf = (event: LogEvent): ReadonlyArray<Part> => {
  if ("message" in event) return event.message.parts
  if ("artifact" in event) return event.artifact.parts
  return "status" in event ? (event.status.message?.parts ?? []) : []
}

/** Whether a part goes on from the one before it. A reset writes again what was streamed. */
const continues = (event: LogEvent, index: number) =>
  event.type === "ArtifactUpdated" && (event.reset !== undefined || (event.append === true && index === 0))

const isFile = ({ raw, url, filename }: Part) => url === undefined && (raw ?? filename) !== undefined

export class Reading {
  readonly entries: Array<LogEntry> = []
  readonly timeline = new Timeline()
  /** Every part of the log that has bytes or a name, in its order. */
  readonly files: Array<Part> = []
  /** The tasks that it delegated, by id. */
  readonly children = new Map<string, Child & { readonly step: string }>()
  /** What the agent threw, if that failed the task. */
  cause: RecordedError | undefined
  head: TaskFold
  /** The size of the commits that it holds. */
  bytes = 0
  /** Why the log is not read any further. */
  notice: string | undefined
  readonly #mostBytes: number
  readonly #checkpoints: Array<TaskFold>
  readonly #fileNumbers = new Map<Part, number>()
  readonly #apart = new Set<Part>()
  readonly #oneReader = Semaphore.makeUnsafe(1)

  constructor(taskId: string, mostBytes: number) {
    this.#mostBytes = mostBytes
    this.head = initial(taskId)
    this.#checkpoints = [this.head]
  }

  /** Reads what is new and fits. It may be interrupted anywhere: the next call goes on from there. */
  catchUp(): Effect.Effect<void, StoreError, TaskStore> {
    const read = TaskStore.use((store) => {
      if (this.notice === tooLarge) return Effect.void
      this.notice = undefined
      return commitsAfter(store, this.head.view.id, this.head.version).pipe(
        Stream.chunks,
        // A synchronous driver would otherwise keep a live server from its callers.
        Stream.runForEachWhile((commits) =>
          Effect.map(Effect.yieldNow, () => commits.every((commit) => this.#takeCommit(commit)))
        )
      )
    })
    return this.#oneReader.withPermit(read)
  }

  /** The task after an event, by default its last. */
  foldAt(version = Infinity): TaskFold {
    const from = this.#checkpoints[Math.floor(version / eventsPerCheckpoint)] ?? this.head
    const events = this.entries.slice(from.version, version).map(({ event }) => event)
    return foldEvents(from, events)
  }

  /** The event that made a generation, if there is one yet. */
  versionOf(generation: number): number | undefined {
    return this.entries.find((entry) => entry.generation >= generation)?.version
  }

  numberOf(file: Part): number | undefined {
    return this.#fileNumbers.get(file)
  }

  /** Whether a part was sent as one of its own, and not as the next chunk of a stream. */
  standsApart(part: Part): boolean {
    return this.#apart.has(part)
  }

  /** Whether it was taken. If not, the notice says why. */
  #takeCommit(commit: Commit): boolean {
    const { version, view } = this.head
    const bytes = this.bytes + commit.body.length
    const entries = bytes > this.#mostBytes ? undefined : entriesOf(commit, version)
    if (entries === undefined) {
      this.notice = bytes > this.#mostBytes ? tooLarge : whyUnread(view.id, commit, version).message
      return false
    }
    for (const entry of entries) this.#take(entry)
    this.bytes = bytes
    return true
  }

  #take(entry: LogEntry): void {
    this.entries.push(entry)
    this.head = evolve(this.head, entry.event)
    if (this.head.version % eventsPerCheckpoint === 0) this.#checkpoints.push(this.head)
    this.timeline.take(entry.event, Date.parse(entry.at), this.head)
    this.#index(unwrapped(entry.event))
  }

  #index(event: LogEvent): void {
    if (event.type === "TurnFailed") this.cause = event.error
    if (event.type === "StepRecorded" && isSendStep(event.name) && hasChild(event.value))
      this.children.set(event.value.child.id, {
        ...event.value.child,
        step: event.name.replace(sendStep(""), "")
      })
    for (const [index, part] of partsOf(event).entries()) {
      if (isFile(part)) this.#fileNumbers.set(part, this.files.push(part) - 1)
      if (!continues(event, index)) this.#apart.add(part)
    }
  }
}

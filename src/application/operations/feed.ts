/** A subscriber is a cursor on the log. It buffers nothing: when it falls behind, it reads the store. */
import * as Arr from "effect/Array"
import * as Cause from "effect/Cause"
import * as Effect from "effect/Effect"
import type * as Pull from "effect/Pull"
import * as Stream from "effect/Stream"
import { type A2AError, Unavailable } from "../../domain/protocol/errors.ts"
import { Frame } from "../../domain/task/frames.ts"
import type { Ledger } from "../ledger/ledger.ts"
import type { OpenTask } from "../ledger/open-task.ts"
import { damagedLog, type DecodedCommit } from "../ledger/commit.ts"
import { pagesAfter } from "../ledger/read.ts"
import { failForCaller, forCaller } from "./caller-errors.ts"

export interface FeedStart {
  /** The snapshot that the stream opens with. */
  readonly first: Frame
  /** The log's version at that snapshot. */
  readonly version: number
  /** A frame before this generation is history: an old question does not end the stream. */
  readonly liveFrom: number
}

/** Turns the scope's hold on `task` into a cursor, which must not use the task's content from here on. */
export const feed = (ledger: Ledger, task: OpenTask, start: FeedStart) =>
  Effect.acquireRelease(
    Effect.sync(() => {
      task.cursors++
      ledger.tasks.tidy(task)
      return framesFrom(ledger, task, start)
    }),
    () => Effect.sync(() => task.cursors--)
  )

const framesFrom = (ledger: Ledger, task: OpenTask, start: FeedStart): Stream.Stream<Frame, A2AError> => {
  const { liveFrom } = start
  // Let go of the snapshot once it is sent: it may be large, and the stream long.
  let first: Frame | undefined = start.first
  let { version } = start
  let { generation, final: ended } = first

  const framesOf = (pages: ReadonlyArray<DecodedCommit>) => {
    const frames: Array<Frame> = []
    for (const page of pages) {
      version = page.version
      for (const shared of page.frames(task.fold.view)) {
        if (ended || shared.generation <= generation) continue
        const frame =
          shared.final && shared.generation < liveFrom
            ? new Frame(shared.generation, shared.response, false)
            : shared
        frames.push(frame)
        generation = frame.generation
        ended = frame.final
      }
    }
    return frames
  }

  const readStore = () =>
    Effect.flatMap(
      forCaller(Stream.runHead(Stream.chunks(pagesAfter(ledger.store, task.id, version)))),
      (pages) =>
        pages._tag === "Some" ? Effect.succeed(pages.value) : failForCaller(damagedLog(task.id, version))
    )

  const emit = (frames: ReadonlyArray<Frame>) =>
    Arr.isReadonlyArrayNonEmpty(frames) ? Effect.succeed(frames) : pull

  const pull: Pull.Pull<Arr.NonEmptyReadonlyArray<Frame>, A2AError> = Effect.suspend(() => {
    if (first) {
      const opening = [first, ...framesOf(task.recentAfter(version) ?? [])]
      first = undefined
      return emit(opening)
    }
    if (ended) return Cause.done()
    if (task.fold.version > version) {
      const recent = task.recentAfter(version)
      return recent ? emit(framesOf(recent)) : Effect.flatMap(readStore(), (pages) => emit(framesOf(pages)))
    }
    if (ledger.isClosed()) {
      return Effect.fail(
        new Unavailable({ message: "This server is stopping. Subscribe to the task again." })
      )
    }
    return Effect.andThen(
      task.until(() => task.fold.version > version || ledger.isClosed()),
      pull
    )
  })
  return Stream.fromPull(Effect.succeed(pull))
}

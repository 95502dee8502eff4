/** A subscriber is a cursor on the log. It buffers nothing: when it falls behind, it reads the store. */
import * as Arr from "effect/Array"
import * as Cause from "effect/Cause"
import * as Effect from "effect/Effect"
import type * as Pull from "effect/Pull"
import * as Stream from "effect/Stream"
import { type A2AError, Unavailable } from "../../domain/protocol/errors.ts"
import { Frame } from "../../domain/task/frames.ts"
import { weightOf } from "../../support/json-size.ts"
import { failForCaller, forCaller } from "../ledger/caller-errors.ts"
import { damagedLog, type DecodedCommit } from "../ledger/commit.ts"
import type { Ledger } from "../ledger/ledger.ts"
import type { OpenTask } from "../ledger/open-task.ts"
import { decodedCommitsAfter, weightOfHead } from "../ledger/read.ts"
import { CurrentReservation, type Reservation } from "../memory-budget.ts"

export interface FeedStart {
  /** The snapshot that the stream opens with. */
  readonly first: Frame
  /** The log's version at that snapshot. */
  readonly version: number
  /** A frame before this generation is history: an old question does not end the stream. */
  readonly liveFrom: number
}

/** Turns the scope's hold on `task` into a cursor, which must not use the task's content from here on. */
export const feed = Effect.fnUntraced(function* (ledger: Ledger, task: OpenTask, start: FeedStart) {
  const frames = framesFrom(ledger, task, start, yield* CurrentReservation)
  yield* holdAsCursor(ledger, task)
  return frames
})

// Apart from `feed`, so that the finalizer, which lasts as long as the stream, cannot reach the first frame.
const holdAsCursor = (ledger: Ledger, task: OpenTask) =>
  Effect.acquireRelease(
    Effect.sync(() => {
      task.cursors++
      ledger.tasks.tidy(task)
    }),
    () => Effect.sync(() => task.cursors--)
  )

const weightOfCommits = (commits: ReadonlyArray<DecodedCommit>) =>
  commits.reduce((weight, { bytes, values }) => weight + weightOf(bytes, values), 0)

/** Frames are reserved before they are read or written out, and until the binding comes back for the next ones. */
const framesFrom = (
  ledger: Ledger,
  task: OpenTask,
  start: FeedStart,
  reservation: Reservation | undefined
): Stream.Stream<Frame, A2AError> => {
  const { liveFrom } = start
  // Let go of the snapshot once it is sent: it may be large, and the stream long.
  let first: Frame | undefined = start.first
  let { version } = start
  let { generation, final: ended } = first
  const openingWeight = weightOfHead(task.head)
  /** At most the weight of the log up to `version`. */
  let passed = 0

  const framesOf = (commits: ReadonlyArray<DecodedCommit>) => {
    const frames: Array<Frame> = []
    for (const commit of commits) {
      version = commit.version
      for (const shared of commit.frames(task.fold.view)) {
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
      forCaller(Stream.runHead(Stream.chunks(decodedCommitsAfter(ledger.store, task.id, version)))),
      (commits) =>
        commits._tag === "Some" ? Effect.succeed(commits.value) : failForCaller(damagedLog(task.id, version))
    )

  const emit = (frames: ReadonlyArray<Frame>, weight: number) => {
    if (!Arr.isReadonlyArrayNonEmpty(frames)) return pull
    reservation?.count("reply", weight)
    reservation?.awaitPeer("reply")
    return Effect.succeed(frames)
  }

  const emitCommits = (commits: ReadonlyArray<DecodedCommit>) => {
    const weight = weightOfCommits(commits)
    passed += weight
    return emit(framesOf(commits), weight)
  }

  const catchUp = Effect.suspend(() => {
    const recent = task.recentAfter(version)
    return recent ? emitCommits(recent) : Effect.flatMap(readStore(), emitCommits)
  })

  const pull: Pull.Pull<Arr.NonEmptyReadonlyArray<Frame>, A2AError> = Effect.suspend(() => {
    if (first) {
      if (reservation && !reservation.tryHold("reply", openingWeight))
        return Effect.andThen(reservation.holdEventually("reply", openingWeight), pull)
      const recent = task.recentAfter(version) ?? []
      const weight = openingWeight + weightOfCommits(recent)
      const opening = [first, ...framesOf((reservation?.tryHold("reply", weight) ?? true) ? recent : [])]
      first = undefined
      return emit(opening, opening.length > 1 ? weight : openingWeight)
    }
    reservation?.release()
    if (ended) return Cause.done()
    if (task.fold.version > version) {
      const recent = task.recentAfter(version)
      const weight = recent ? weightOfCommits(recent) : weightOfHead(task.head) - passed
      return reservation === undefined || reservation.tryHold("reply", weight)
        ? catchUp
        : Effect.andThen(reservation.holdEventually("reply", weight), catchUp)
    }
    passed = weightOfHead(task.head)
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

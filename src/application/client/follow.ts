/** One stream of a task's events, over as many connections as it takes. It ends only when the task says so. */
import * as Arr from "effect/Array"
import * as Cause from "effect/Cause"
import * as Clock from "effect/Clock"
import * as Duration from "effect/Duration"
import * as Effect from "effect/Effect"
import type * as Pull from "effect/Pull"
import * as Stream from "effect/Stream"
import type { Task } from "../../domain/protocol/index.ts"
import {
  type CallError,
  type StreamItem,
  type TaskEvent,
  TransportError
} from "../../ports/client-transport.ts"
import type { RetryOptions } from "./options.ts"
import { TaskCursor, type CursorStart } from "./cursor.ts"
import { backoff, isWorthRetrying } from "./retry.ts"

export type Items = Stream.Stream<StreamItem, CallError>

export interface StreamSource extends CursorStart {
  readonly first: Items
  /** Whether `first` may be made again, while the task is not known. */
  readonly repeatable: boolean
  readonly sends: boolean
  /** Absent where the agent does not stream. */
  readonly subscribe: ((id: string, position: string | undefined) => Items) | undefined
  readonly get: (id: string) => Effect.Effect<Task, CallError>
  readonly pollInterval: Duration.Input
  readonly retry: RetryOptions | undefined
}

export const snapshotOf = (get: Effect.Effect<Task, CallError>): Items =>
  Stream.fromEffect(Effect.map(get, (task) => ({ response: { task } })))

/** Servers disagree on how to refuse a subscription to a task that has ended. */
export const orSnapshot = (subscription: Items, get: Effect.Effect<Task, CallError>): Items =>
  Stream.catchTag(subscription, ["UnsupportedOperation", "InvalidParams", "TaskNotFound"], () =>
    snapshotOf(get)
  )

const stoppedShort = () =>
  new TransportError({
    reason: "disconnected",
    message: "The agent closed the stream too early"
  })

export const follow = (source: StreamSource): Stream.Stream<TaskEvent, CallError> =>
  Stream.suspend(() => {
    const { subscribe, retry } = source
    const cursor = new TaskCursor(source)
    let connections = 0
    /** What broke the latest connection, unless the agent closed it. */
    let cut: CallError | undefined
    /** Connections in a row that brought nothing new. */
    let emptyInARow = 0
    let silentSince: number | undefined

    const connection = (items: Items): Stream.Stream<TaskEvent, CallError> => {
      cursor.reconnect()
      cut = undefined
      const events = Stream.transformPull(items, (pull) => {
        const next: Pull.Pull<Arr.NonEmptyReadonlyArray<TaskEvent>, CallError> = Effect.suspend(() =>
          cursor.ended ? Cause.done() : Effect.flatMap(pull, emit)
        )
        const emit = (pulled: ReadonlyArray<StreamItem>) => {
          silentSince = undefined
          const fresh = cursor.advance(pulled)
          if (!Arr.isReadonlyArrayNonEmpty(fresh)) return next
          emptyInARow = 0
          return Effect.succeed(fresh)
        }
        return Effect.succeed(next)
      })
      return Stream.catch(events, (error) => {
        cut = error
        return isWorthRetrying(error) ? Stream.empty : Stream.fail(error)
      })
    }

    // The snapshot that opens a follow-up's stream may show the question that is being answered.
    const confirmParked = (id: string) =>
      Stream.onEnd(
        connection(snapshotOf(source.get(id))),
        Effect.sync(() => {
          cursor.ended ||= cut === undefined && cursor.isParked
        })
      )

    const reconnect = Effect.fnUntraced(function* () {
      const { view } = cursor
      if (view === undefined) {
        if (!source.repeatable || emptyInARow >= (retry?.times ?? 3)) return yield* cut ?? stoppedShort()
        yield* backoff(emptyInARow++, cut, retry)
        return connection(source.first)
      }
      if (cut || !cursor.hasReceived) {
        const now = yield* Clock.currentTimeMillis
        silentSince ??= now
        if (now - silentSince >= Duration.toMillis(retry?.resumeFor ?? "2 minutes"))
          return yield* cut ?? stoppedShort()
      } else if (cursor.last?.message || (cursor.isParked && source.sends && !subscribe))
        return yield* Cause.done()

      yield* subscribe || cut ? backoff(emptyInARow++, cut, retry) : Effect.sleep(source.pollInterval)
      if (!subscribe) return connection(snapshotOf(source.get(view.id)))
      // A new subscription to a parked task would stay open, where the lost stream was about to close.
      const wasClosing = cut
        ? source.sends && view.status.state === "TASK_STATE_INPUT_REQUIRED"
        : cursor.isParked
      return wasClosing
        ? confirmParked(view.id)
        : connection(orSnapshot(subscribe(view.id, cursor.position), source.get(view.id)))
    })

    return Stream.flatten(
      Stream.fromEffectRepeat(
        Effect.suspend(() =>
          connections++ === 0
            ? Effect.succeed(connection(source.first))
            : cursor.ended
              ? Cause.done()
              : reconnect()
        )
      )
    )
  })

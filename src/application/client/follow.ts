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
import { Place, type Start } from "./place.ts"
import { backoff, isWorthRetrying } from "./retry.ts"

export type Items = Stream.Stream<StreamItem, CallError>

export interface Route extends Start {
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

export const follow = (route: Route): Stream.Stream<TaskEvent, CallError> =>
  Stream.suspend(() => {
    const { subscribe, retry } = route
    const place = new Place(route)
    let legs = 0
    /** What broke the latest connection, unless the agent closed it. */
    let cut: CallError | undefined
    /** Connections in a row that brought nothing new. */
    let fruitless = 0
    let silentSince: number | undefined

    const leg = (items: Items): Stream.Stream<TaskEvent, CallError> => {
      place.reconnect()
      cut = undefined
      const events = Stream.transformPull(items, (pull) => {
        const next: Pull.Pull<Arr.NonEmptyReadonlyArray<TaskEvent>, CallError> = Effect.suspend(() =>
          place.ended ? Cause.done() : Effect.flatMap(pull, emit)
        )
        const emit = (pulled: ReadonlyArray<StreamItem>) => {
          silentSince = undefined
          const fresh = place.advance(pulled)
          if (!Arr.isReadonlyArrayNonEmpty(fresh)) return next
          fruitless = 0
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
        leg(snapshotOf(route.get(id))),
        Effect.sync(() => {
          place.ended ||= cut === undefined && place.isParked
        })
      )

    const nextLeg = Effect.fnUntraced(function* () {
      const { view } = place
      if (view === undefined) {
        if (!route.repeatable || fruitless >= (retry?.times ?? 3)) return yield* cut ?? stoppedShort()
        yield* backoff(fruitless++, cut, retry)
        return leg(route.first)
      }
      if (cut || !place.hasHeard) {
        const now = yield* Clock.currentTimeMillis
        silentSince ??= now
        if (now - silentSince >= Duration.toMillis(retry?.resumeFor ?? "2 minutes"))
          return yield* cut ?? stoppedShort()
      } else if (place.last?.message || (place.isParked && route.sends && !subscribe))
        return yield* Cause.done()

      yield* subscribe || cut ? backoff(fruitless++, cut, retry) : Effect.sleep(route.pollInterval)
      if (!subscribe) return leg(snapshotOf(route.get(view.id)))
      // A new subscription to a parked task would stay open, where the lost stream was about to close.
      const wasClosing = cut
        ? route.sends && view.status.state === "TASK_STATE_INPUT_REQUIRED"
        : place.isParked
      return wasClosing
        ? confirmParked(view.id)
        : leg(orSnapshot(subscribe(view.id, place.position), route.get(view.id)))
    })

    return Stream.flatten(
      Stream.fromEffectRepeat(
        Effect.suspend(() =>
          legs++ === 0 ? Effect.succeed(leg(route.first)) : place.ended ? Cause.done() : nextLeg()
        )
      )
    )
  })

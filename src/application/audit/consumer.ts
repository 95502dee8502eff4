/** A durable, named reader of every task's events, for projections of the user's own. */
import { randomBytes } from "node:crypto"
import * as Cause from "effect/Cause"
import * as Clock from "effect/Clock"
import * as Duration from "effect/Duration"
import * as Effect from "effect/Effect"
import * as Exit from "effect/Exit"
import * as Schedule from "effect/Schedule"
import * as Stream from "effect/Stream"
import type { TaskScope } from "../../domain/caller.ts"
import { isTerminal } from "../../domain/protocol/index.ts"
import type { LogEvent } from "../../domain/task/events.ts"
import { ConsumerStore, type Cursor, type DuePage, type DueTask } from "../../ports/store/consumer-store.ts"
import type { StoreError, TaskStore } from "../../ports/store/task-store.ts"
import { AuditError } from "./finding.ts"
import { type LogEntry, readLog } from "./history.ts"
import { idAt } from "./walk.ts"

/** `taskId` and `version` together name the event, for a handler that must not count one twice. */
export interface ConsumedEvent extends LogEntry {
  readonly taskId: string
  readonly contextId: string
  readonly scope: TaskScope
}

const firstPauseMillis = 100
const longestPauseMillis = 60_000

const endsLog = (event: LogEvent) =>
  event.type === "Replied" ||
  event.type === "CleanedUp" ||
  (event.type === "StatusChanged" && isTerminal(event.status.state) && !event.cleanUp)

/** Gives a function that delivers a task's new events and returns its cursor, or nothing while it backs off after a failure. */
const makeDelivery = <R>(
  name: string,
  handle: (event: ConsumedEvent) => Effect.Effect<unknown, unknown, R>
) => {
  const backoffs = new Map<string, { readonly until: number; readonly pause: number }>()

  return Effect.fnUntraced(function* ({ handled, ...task }: DueTask) {
    const { taskId } = task
    const backoff = backoffs.get(taskId)
    if (backoff && backoff.until > (yield* Clock.currentTimeMillis)) return undefined
    let cursor: Cursor = { taskId, version: handled, finished: false }
    const exit = yield* Effect.exit(
      Stream.runForEach(readLog(taskId, handled), (entry) =>
        Effect.map(handle({ ...task, ...entry }), () => {
          cursor = { taskId, version: entry.version, finished: endsLog(entry.event) }
        })
      )
    )
    backoffs.delete(taskId)
    if (Exit.isSuccess(exit)) return cursor
    const pause =
      backoff && cursor.version === handled
        ? Math.min(2 * backoff.pause, longestPauseMillis)
        : firstPauseMillis
    backoffs.set(taskId, { until: (yield* Clock.currentTimeMillis) + pause, pause })
    yield* Effect.logWarning(
      `Consumer ${name} failed on version ${cursor.version + 1} of task ${taskId}, and will try again: ${Cause.pretty(exit.cause)}`
    )
    return cursor
  })
}

/** What `consume` does with each event, and the name under which it keeps its place. */
export interface ConsumerOptions<R = never> {
  /** Its progress is stored under this name. A new name starts with the first event of every task there is. */
  readonly name: string
  /** Gets each event at least once, and a task's events in order. One that fails holds back its own task alone. */
  readonly handle: (event: ConsumedEvent) => Effect.Effect<unknown, unknown, R>
  /** How many tasks are handled at once. 8 unless given. */
  readonly concurrency?: number | undefined
  /** The pause between looks at the store. 500 ms unless given. */
  readonly poll?: Duration.Input | undefined
  /** How long a silent process keeps the consumer from the others that run it. 15 s unless given. */
  readonly lease?: Duration.Input | undefined
}

const tasksPerPage = 500
/** A task's first commit is usually stored within this time of its id being made. The sweep finds later ones. */
const usualDelayMillis = 5_000
const tasksPerSweep = 5_000

/** Reads and delivers until another process has taken the consumer over. */
const follow = Effect.fnUntraced(function* <R>(
  { name, handle, poll = 500 }: ConsumerOptions<R>,
  concurrency: number,
  holder: string
) {
  const store = yield* ConsumerStore
  const deliver = makeDelivery(name, handle)
  let isHeld = true

  const settle = Effect.fnUntraced(function* (page: Effect.Effect<DuePage, StoreError>) {
    const { due, next } = yield* page
    const cursors = (yield* Effect.forEach(due, deliver, { concurrency })).filter(
      (cursor) => cursor !== undefined
    )
    if (cursors.length > 0) isHeld = yield* store.advance(name, holder, cursors)
    // A synchronous driver would otherwise keep the process from its other work.
    yield* Effect.yieldNow
    return isHeld ? next : undefined
  })

  let recent = ""
  let swept = ""
  while (isHeld) {
    const now = yield* Clock.currentTimeMillis
    // New tasks have the highest ids. This stops at the present, so that a flood of them cannot starve the rest.
    for (let after: string | undefined = recent; after !== undefined && after < idAt(now + 1);) {
      after = yield* settle(store.unseen(name, after, tasksPerPage))
    }
    recent = idAt(now - usualDelayMillis)
    for (let after: string | undefined = ""; after !== undefined && isHeld;) {
      after = yield* settle(store.grown(name, after, tasksPerPage))
    }
    // Goes round all tasks a piece at a time, for a late commit, a slow clock or an import.
    if (isHeld) swept = (yield* settle(store.unseen(name, swept, tasksPerSweep))) ?? ""
    yield* Effect.sleep(poll)
  }
})

/**
 * Runs a consumer until it is interrupted. Any number of processes may run the same name: one works at a time,
 * and another takes over when it stops. An outage of the store is waited out.
 */
export const consume = Effect.fnUntraced(function* <R>(
  options: ConsumerOptions<R>
): Effect.fn.Return<never, AuditError, R | ConsumerStore | TaskStore> {
  const { name, lease = "15 seconds", concurrency = 8 } = options
  if (!/^[\w.:-]{1,64}$/.test(name))
    return yield* new AuditError({ message: "A consumer's name is 1 to 64 of A-Z a-z 0-9 - _ . :" })
  const leaseMillis = Duration.toMillis(lease)
  if (!(leaseMillis > 0 && Number.isFinite(leaseMillis) && concurrency >= 1))
    return yield* new AuditError({
      message: "A consumer needs a finite lease above 0, and a concurrency from 1"
    })
  const store = yield* ConsumerStore
  const holder = randomBytes(8).toString("hex")
  const hold = store.hold(name, holder, leaseMillis)
  const renewals = Schedule.spaced(leaseMillis / 3)
  // A renewal that hangs must stop the work before another process may take it up.
  const keepHold = Effect.timeout(hold, leaseMillis / 3).pipe(
    Effect.repeat({ schedule: renewals, while: (isHeld) => isHeld })
  )
  const work = Effect.raceFirst(follow(options, concurrency, holder), keepHold).pipe(
    Effect.onInterrupt(() => Effect.ignore(store.hold(name, holder, 0)))
  )
  return yield* Effect.when(work, hold).pipe(
    Effect.catch((error) => Effect.logWarning(`Consumer ${name} is waiting for its store: ${error.message}`)),
    Effect.andThen(Effect.sleep(Math.min(leaseMillis / 3, 1_000))),
    Effect.forever
  )
})

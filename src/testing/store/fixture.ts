/** Rows for one check, under a scope of their own, so that the suite can run on a store that is in use. */
import { randomUUID } from "node:crypto"
import { inspect, isDeepStrictEqual } from "node:util"
import * as Context from "effect/Context"
import * as Effect from "effect/Effect"
import type * as Scope from "effect/Scope"
import type { TaskScope } from "../../domain/caller.ts"
import type { Webhook } from "../../domain/push/webhook.ts"
import type { TaskRow } from "../../domain/task/row.ts"
import { ConsumerStore } from "../../ports/store/consumer-store.ts"
import type { Leases } from "../../ports/store/leases.ts"
import type { Append, Commit, StoreError, TaskStore } from "../../ports/store/task-store.ts"
import { Skipped, Violation } from "../report.ts"

export interface Fixture {
  readonly store: TaskStore["Service"]
  readonly leases: Leases["Service"]
  /** An optional port. The check is skipped if the store lacks it. */
  readonly port: <Id, Service>(key: Context.Key<Id, Service>) => Effect.Effect<Service, Skipped>
  readonly scope: TaskScope
  readonly id: (name: string) => string
  /** Holds the ids of this fixture, and no others. */
  readonly range: { readonly after: string; readonly before: string }
  /** A commit of two events that takes the task `name` on from version `after`. */
  readonly next: (name: string, after: number, row?: Partial<TaskRow>, body?: string) => Append
  readonly keyed: (append: Append, key: string) => Append
  /** One that has been told nothing of the task `name`, and is not due. */
  readonly webhook: (name: string, details?: Partial<Webhook>) => Webhook
  /** A name for a consumer, which is removed when the check ends: it would hold up every purge. */
  readonly consumer: (name: string) => Effect.Effect<string, Skipped, Scope.Scope>
  /** Appends one after another, each of which has to succeed. */
  readonly given: (...appends: ReadonlyArray<Append>) => Effect.Effect<unknown, StoreError | Violation>
  readonly log: (name: string) => Effect.Effect<ReadonlyArray<Commit>, StoreError>
}

/** Skips the check if there is no such thing. */
export const present = <A>(what: string, value: A | undefined): Effect.Effect<A, Skipped> =>
  value === undefined ? Effect.fail(new Skipped({ message: `there is no ${what}` })) : Effect.succeed(value)

export const makeFixture = (
  store: TaskStore["Service"],
  leases: Leases["Service"],
  ports: Context.Context<never> = Context.empty()
): Fixture => {
  const run = randomUUID()
  const scope = { agent: `contract-${run}`, tenant: "tenant", owner: "owner" }
  const id = (name: string) => `${run}-${name}`

  const port: Fixture["port"] = (key) => present(key.key, Context.getOrUndefined(ports, key))

  const next: Fixture["next"] = (name, after, row = {}, body = `"${randomUUID()}"`) => {
    const head = { version: after + 2, generation: after / 2 + 1, hash: randomUUID() }
    return {
      commit: { ...head, after, body },
      row: {
        id: id(name),
        scope,
        contextId: "context",
        state: "TASK_STATE_WORKING",
        statusAt: 1,
        createdAt: 1,
        listed: true,
        worker: null,
        waitingSince: null,
        ...head,
        ...row
      }
    }
  }

  const keyed = (append: Append, key: string): Append => ({
    ...append,
    key: {
      key,
      scope: append.row.scope,
      fingerprint: "fingerprint",
      taskId: append.row.id,
      createdAt: 1_800_000_000_000
    }
  })

  return {
    store,
    leases,
    scope,
    id,
    next,
    keyed,
    port,
    range: { after: id(""), before: `${run}.` },
    webhook: (name, details) => ({
      taskId: id(name),
      id: "hook",
      url: "https://hook.example/path",
      credentials: null,
      protocolVersion: "1.0",
      cursor: { generation: 0, version: 0 },
      dueAt: null,
      holder: null,
      failures: 0,
      failingSince: null,
      lastError: null,
      gaveUpAt: null,
      ...details
    }),
    consumer: (name) =>
      Effect.flatMap(port(ConsumerStore), (consumers) =>
        Effect.acquireRelease(Effect.succeed(id(name)), (full) => Effect.ignore(consumers.remove(full)))
      ),
    given: (...appends) =>
      Effect.forEach(appends, (append) =>
        expect("an append at the task's version", store.append([append]), ["appended"])
      ),
    log: (name) => store.commits(id(name), 0, 1_000)
  }
}

const show = (value: unknown) => inspect(value, { depth: 4, breakLength: Infinity, maxStringLength: 80 })

// Through JSON, so that neither a prototype nor an undefined member counts as a difference.
const plain = (value: unknown): unknown =>
  JSON.parse(JSON.stringify([value instanceof Map ? Object.fromEntries(value) : value]))

export const expect = (what: string, actual: Effect.Effect<unknown, StoreError>, expected: unknown) =>
  Effect.flatMap(actual, (value) =>
    isDeepStrictEqual(plain(value), plain(expected))
      ? Effect.void
      : Effect.fail(new Violation({ message: `${what} gave ${show(value)}, not ${show(expected)}` }))
  )

export interface StoreCheck {
  readonly name: string
  /** What holds if the check passes. */
  readonly promise: string
  readonly run: (
    fixture: Fixture
  ) => Generator<Effect.Effect<unknown, StoreError | Violation | Skipped, Scope.Scope>, void, never>
}

/** Rows for one check, under a scope of their own, so that the suite can run on a store that is in use. */
import { randomUUID } from "node:crypto"
import { inspect, isDeepStrictEqual } from "node:util"
import * as Effect from "effect/Effect"
import type { TaskRow } from "../../domain/task/row.ts"
import type { Leases } from "../../ports/store/leases.ts"
import type { Append, StoreError, TaskStore } from "../../ports/store/task-store.ts"
import { Violation } from "../report.ts"

export const makeFixture = (store: TaskStore["Service"], leases: Leases["Service"]) => {
  const run = randomUUID()
  const scope = { agent: `contract-${run}`, tenant: "tenant", owner: "owner" }
  const id = (name: string) => `${run}-${name}`

  /** A commit of two events that takes the task `name` on from version `after`. */
  const next = (
    name: string,
    after: number,
    row: Partial<TaskRow> = {},
    body = `"${randomUUID()}"`
  ): Append => {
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
    /** Appends one after another, each of which has to succeed. */
    given: (...appends: ReadonlyArray<Append>) =>
      Effect.forEach(appends, (append) =>
        expect("an append at the task's version", store.append([append]), ["appended"])
      ),
    log: (name: string) => store.commits(id(name), 0, 1_000)
  }
}

export type Fixture = ReturnType<typeof makeFixture>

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
  readonly run: (fixture: Fixture) => Generator<Effect.Effect<unknown, StoreError | Violation>, void, never>
}

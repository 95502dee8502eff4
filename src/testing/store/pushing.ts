import * as Effect from "effect/Effect"
import * as Fiber from "effect/Fiber"
import * as Option from "effect/Option"
import type { Webhook } from "../../domain/push/webhook.ts"
import { type DueQuery, PushStore } from "../../ports/store/push-store.ts"
import { expect, type StoreCheck } from "./fixture.ts"

const byId = (webhooks: ReadonlyArray<Webhook>) => webhooks.toSorted((a, b) => (a.id < b.id ? -1 : 1))

export const pushingChecks: ReadonlyArray<StoreCheck> = [
  {
    name: "webhooks",
    promise:
      "a change adds, alters and removes the webhooks of tasks that exist, which come back as they were given",
    *run({ port, id, next, given, webhook }) {
      const push = yield* port(PushStore)
      const stored = Effect.map(push.webhooksOf(id("a")), byId)
      const trace = { traceparent: "parent", tracestate: "state" }
      const full = webhook("a", {
        id: "full",
        credentials: "é漢 '\\",
        protocolVersion: "0.3",
        cursor: { generation: 1, version: 2, trace },
        dueAt: 4_000_000_000_000,
        holder: "holder",
        failures: 3,
        failingSince: 1_800_000_000_000,
        lastError: "error"
      })
      yield* given(next("a", 0), next("a", 2))
      const changed = Effect.map(
        push.change([id("a"), id("missing")], () => [full, webhook("a")]),
        (tasks) => tasks.map(({ task: { now, ...task }, webhooks }) => [task, now > 0, webhooks.length])
      )
      yield* expect("a change", changed, [[{ id: id("a"), contextId: "context", generation: 2 }, true, 2]])
      yield* expect("the webhooks", stored, [full, webhook("a")])
      yield* push.change([id("a")], (all) =>
        all.flatMap((one) => (one.id === "full" ? { ...one, holder: null } : []))
      )
      yield* expect("the webhooks after a second change", stored, [{ ...full, holder: null }])
      yield* expect("the webhooks of a missing task", push.webhooksOf(id("missing")), [])
    }
  },
  {
    name: "webhook races",
    promise: "changes of one task's webhooks take turns",
    *run({ port, id, next, given, webhook }) {
      const push = yield* port(PushStore)
      yield* given(next("a", 0))
      const count = push.change([id("a")], ([one]) => [webhook("a", { failures: (one?.failures ?? 0) + 1 })])
      yield* Effect.all(Effect.replicate(count, 8), { concurrency: "unbounded" })
      yield* expect("counting eight times at once", push.webhooksOf(id("a")), [webhook("a", { failures: 8 })])
    }
  },
  {
    name: "webhooks on appends",
    promise: "an append stores its registration and makes its task's webhooks due, unless it is refused",
    *run({ port, store, id, next, given, webhook }) {
      const push = yield* port(PushStore)
      const areDue = (name: string) =>
        Effect.map(push.webhooksOf(id(name)), (all) => all.map(({ dueAt }) => dueAt !== null))
      const hinted = yield* Effect.forkScoped(push.nextDue, { startImmediately: true })
      yield* given({ ...next("a", 0), push: webhook("a") }, next("b", 0))
      yield* expect("asking whether a new webhook is due", areDue("a"), [true])
      const wasHinted = Effect.map(Effect.timeoutOption(Fiber.join(hinted), "5 seconds"), Option.isSome)
      yield* expect("asking whether nextDue has ended", wasHinted, true)

      yield* store.append([{ ...next("b", 0), push: webhook("b") }])
      yield* expect("the webhooks of a conflict", areDue("b"), [])
      yield* push.change([id("b")], () => [webhook("b", { cursor: { generation: 1, version: 2 } })])
      yield* given(next("c", 0), { ...next("b", 2), isOutputOnly: true })
      yield* expect("asking whether a resting webhook is due after an append", areDue("b"), [true])
    }
  },
  {
    name: "due webhooks",
    promise: "webhooks are due earliest first, by agent, host and owner, and what they are owed is counted",
    *run({ port, scope, id, next, given, webhook }) {
      const push = yield* port(PushStore)
      const before = yield* push.backlog
      yield* given(next("a", 0), next("a", 2), next("b", 0, { scope: { ...scope, owner: "other" } }))
      yield* push.change([id("a")], () => [
        webhook("a", { id: "second", dueAt: 20, url: "https://other.example:8443/hook" }),
        webhook("a", { id: "first", dueAt: 10 }),
        webhook("a", { id: "later", dueAt: 4_000_000_000_000, cursor: { generation: 1, version: 2 } }),
        webhook("a", { id: "gave-up", gaveUpAt: 1 })
      ])
      yield* push.change([id("b")], () => [webhook("b", { id: "third", dueAt: 30 })])
      const all = { agents: [scope.agent], exceptHosts: [], exceptOwners: [], limit: 10 }
      const due = (query: Partial<DueQuery>) =>
        Effect.map(push.due({ ...all, ...query }), (found) => found.map(({ id }) => id))
      yield* expect("the due webhooks", due({}), ["first", "second", "third"])
      yield* expect("the first of them", push.due({ ...all, limit: 1 }), [
        { taskId: id("a"), id: "first", host: "hook.example", owner: scope.owner }
      ])
      yield* expect("another agent's", due({ agents: [`${scope.agent}2`] }), [])
      yield* expect("all but a host's", due({ exceptHosts: ["other.example:8443"] }), ["first", "third"])
      yield* expect("all but an owner's", due({ exceptOwners: [scope.owner] }), ["third"])
      yield* expect("the backlog", push.backlog, before + 2 + 2 + 1 + 1)
    }
  },
  {
    name: "webhooks that gave up",
    promise: "they are listed latest first, in pages that miss none",
    *run({ port, id, next, given, webhook }) {
      const push = yield* port(PushStore)
      // Later than any other that the store holds.
      const at = Number((yield* push.givenUp(1))[0]?.gaveUpAt ?? 0) + 10
      const listed = [
        webhook("a", { id: "latest", gaveUpAt: at + 1 }),
        webhook("b", { id: "y", gaveUpAt: at }),
        webhook("b", { id: "x", gaveUpAt: at }),
        webhook("a", { id: "z", gaveUpAt: at })
      ]
      yield* given(next("a", 0), next("b", 0))
      yield* push.change([id("a"), id("b")], (_, task) => listed.filter(({ taskId }) => taskId === task.id))
      yield* expect("the first page", push.givenUp(2), listed.slice(0, 2))
      yield* expect("the second page", push.givenUp(2, listed[1]), listed.slice(2))
    }
  }
]

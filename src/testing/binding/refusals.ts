/** That a binding refuses what ours do, and tells its caller why. */
import assert from "node:assert/strict"
import type { ServiceParameters } from "../../domain/caller.ts"
import { RateLimited } from "../../domain/protocol/errors.ts"
import { asAnn, asBob, type BindingCheck, type Fixture, next, outcomeOf, same, say } from "./fixture.ts"

/** The outcomes of every operation that names a task. */
const about = async ({ call, stream }: Fixture, id: string, caller: ServiceParameters) => {
  const config = { taskId: id, id: "hook" }
  const calls = [
    call("GetTask", { id }, caller),
    call("CancelTask", { id }, caller),
    call("SendMessage", say("hi", { taskId: id }), caller),
    stream("SendStreamingMessage", say("hi", { taskId: id }), caller),
    stream("SubscribeToTask", { id }, caller),
    call("CreateTaskPushNotificationConfig", { ...config, url: "https://hooks.test/" }, caller),
    call("GetTaskPushNotificationConfig", config, caller),
    call("ListTaskPushNotificationConfigs", { taskId: id }, caller),
    call("DeleteTaskPushNotificationConfig", config, caller)
  ]
  return [...new Set(await Promise.all(calls.map(outcomeOf)))]
}

/** For what a server learns a moment after its client has acted. The check's own time limit ends it. */
const until = async (outcome: string, attempt: () => Promise<unknown>, meanwhile: string) => {
  for (let last = await outcomeOf(attempt()); last !== outcome; last = await outcomeOf(attempt()))
    same(last, meanwhile)
}

export const refusalChecks: ReadonlyArray<BindingCheck> = [
  {
    name: "sign-in",
    promise: "no operation is served without a good credential",
    limits: { failedSignInsPerSecond: Infinity },
    run: async (fixture) => {
      const { id } = await fixture.send("ask")
      same(await about(fixture, id, {}), ["Unauthenticated"])
      same(await about(fixture, id, { "x-api-key": "wrong" }), ["Unauthenticated"])
    }
  },
  {
    name: "ownership",
    promise: "another caller's running task looks like a missing one",
    run: async (fixture) => {
      const { id } = await fixture.send("hold", {}, { returnImmediately: true })
      same(await about(fixture, "missing", asAnn), ["TaskNotFound"])
      same(await about(fixture, id, asBob), ["TaskNotFound"])
    }
  },
  {
    name: "errors",
    promise: "an error keeps its kind and the field at fault, also where a stream was asked for",
    run: async ({ send, call, stream }) => {
      const { id } = await send("hello")
      same(await outcomeOf(call("CancelTask", { id })), "TaskNotCancelable")
      same(await outcomeOf(stream("SubscribeToTask", { id })), "UnsupportedOperation")
      await assert.rejects(send("hello", { messageId: "m".repeat(256) }), {
        _tag: "InvalidParams",
        violations: [{ field: "message.messageId", description: "Expected at most 255 characters" }]
      })
    }
  },
  {
    name: "size",
    promise: "a request of too many bytes is refused, and the next is served",
    limits: { requestBytes: 100_000 },
    run: async ({ send }) => {
      same(await outcomeOf(send("x".repeat(150_000))), "RequestTooLarge")
      same(await outcomeOf(send("x".repeat(50_000))), "ok")
    }
  },
  {
    name: "values",
    promise: "a request of too many JSON values is refused, and the next is served",
    limits: { jsonValues: 1_000 },
    run: async ({ send }) => {
      const zeros = (length: number) =>
        send("", { parts: [{ data: { zeros: Array.from({ length }, () => 0) } }] })
      same([await outcomeOf(zeros(1_000)), await outcomeOf(zeros(900))], ["RequestTooLarge", "ok"])
    }
  },
  {
    name: "memory",
    promise: "a large call counts against its caller's share of the memory budget until it is answered",
    limits: { transferBytes: 100_000 },
    run: async ({ call, send, holding, release }) => {
      const large = (text: string) => ({ parts: [{ text }, { text: "x".repeat(30_000) }] })
      const first = outcomeOf(send("", large("linger")))
      await Promise.race([holding(), first])
      const second = outcomeOf(send("", large("echo")))
      // Another caller's calls begin later and are served, so by their end the second would have been too.
      for (let count = 0; count < 3; count++) await call("SendMessage", say("", large("echo")), asBob)
      assert.notEqual(
        await Promise.race([second, Promise.resolve("waiting")]),
        "ok",
        "a call went past the budget"
      )
      release()
      same(await first, "ok")
      await second
      await send("", large("echo"))
    }
  },
  {
    name: "rate",
    promise: "a caller past its rate is told when to come back, and another is served",
    limits: { requestsPerSecond: 0.01 },
    run: async ({ send, call }) => {
      await send("first")
      await assert.rejects(
        send("second"),
        (error) => error instanceof RateLimited && Number(error.retryAfterSeconds) > 50
      )
      same(await outcomeOf(call("SendMessage", say("first"), asBob)), "ok")
    }
  },
  {
    name: "dropped stream",
    promise: "a stream counts against its caller until it is dropped",
    limits: { streamsPerCaller: 1 },
    run: async ({ send, open }) => {
      const { id } = await send("hold", {}, { returnImmediately: true })
      const first = open("SubscribeToTask", { id })
      await next(first)
      const another = () => next(open("SubscribeToTask", { id }))
      same(await outcomeOf(another()), "RateLimited")
      await first.return?.()
      await until("ok", another, "RateLimited")
    }
  }
]

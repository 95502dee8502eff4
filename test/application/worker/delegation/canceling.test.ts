import * as Effect from "effect/Effect"
import { describe, expect, it, onTestFinished } from "vitest"
import * as Auth from "../../../../src/adapters/auth/index.ts"
import { Client, connect, userMessage } from "../../../../src/client.ts"
import { cancelDelegated } from "../../../../src/index.ts"
import { agent } from "../../../../src/promise.ts"
import { startEngine } from "../../../support/engine.ts"
import { startOfficial } from "../../client/official.ts"
import { clientOf } from "../../client/support.ts"
import {
  begin,
  comesTo,
  countOf,
  logOf,
  parentOf,
  sharedStore,
  silent,
  startChild,
  unanswered,
  until
} from "./support.ts"

const key = "a-secret-that-is-long-enough"
const signedIn = { headers: { "x-api-key": key } }
const startLockedChild = () => startChild({}, { auth: Auth.apiKeys([{ key, subject: "parent" }]) })

const cancel = async (parent, id) => {
  await parent.run(parent.engine.cancel({ id }))
  return comesTo(parent, id, "CleanedUp")
}

const insideStep = (url, options) => ({
  ...parentOf(url),
  run: Effect.fnUntraced(function* (turn) {
    const delegated = Effect.flatMap(Client.make(url, options), (client) =>
      turn.delegate("work", client, "hold")
    )
    yield* turn.step("outer", Effect.asVoid(delegated))
    yield* turn.sleep("long", "1 day")
  })
})

describe("a child that needs credentials is canceled with them, and they are not stored,", () => {
  const expectCanceled = async (child, log) => {
    expect([await child.state(), log.at(-1).gaveUp]).toEqual(["TASK_STATE_CANCELED", undefined])
    expect(JSON.stringify(log)).not.toContain(key)
  }

  it.each([
    ["fails", (turn) => turn.fail("No")],
    ["throws", () => Effect.die("Oops")],
    ["is rejected", (turn) => turn.reject("No")]
  ])("when its parent %s", async (_, end) => {
    const child = await startLockedChild()
    const parent = await startEngine(
      { ...parentOf(child.url, signedIn, end), onCrash: "fail" },
      { logger: silent }
    )
    await expectCanceled(child, await comesTo(parent, await begin(parent, "hold"), "CleanedUp"))
  })

  it("by another node than the one on which its async parent was suspended", async () => {
    const child = await startLockedChild()
    const run = async (turn) => {
      await turn.delegate("work", await connect(child.url, signedIn), "hold")
      await turn.sleep("long", "1 day")
    }
    const store = await sharedStore()
    const start = () => startEngine(agent({ ...parentOf(child.url), run }), { store })
    const first = await start()
    const id = await begin(first, "go")
    await comesTo(first, id, "Suspended")
    await first.runtime.dispose()
    await expectCanceled(child, await cancel(await start(), id))
  })

  it("when its parent is parked, a turn later", async () => {
    const child = await startLockedChild()
    const first = parentOf(child.url, signedIn, (turn) => turn.ask("Go on?"))
    const run = (turn) => (turn.previousState ? turn.ask("Sure?") : first.run(turn))
    const parent = await startEngine({ ...first, run })
    const { task } = await parent.run(parent.engine.send("hold"))
    await parent.run(parent.engine.send({ message: userMessage("yes", { taskId: task.id }) }))
    await expectCanceled(child, await cancel(parent, task.id))
  })

  it("while the send is still unanswered", async () => {
    const child = await startLockedChild()
    const answered = Promise.withResolvers()
    const interceptors = [{ after: ({ operation }) => operation === "SendMessage" && answered.promise }]
    const parent = await startEngine(parentOf(child.url, { ...signedIn, interceptors }))
    const id = await begin(parent, "hold")
    await until(() => child.turns.length > 0)
    await parent.run(parent.engine.cancel({ id }))
    answered.resolve()
    await expectCanceled(child, await comesTo(parent, id, "CleanedUp"))
  })

  it("by cancelDelegated, where no replay makes its client", async () => {
    const child = await startLockedChild()
    const onCancel = (canceled) =>
      Effect.scoped(
        Effect.flatMap(Client.make(child.url, signedIn), (client) => cancelDelegated(canceled, client))
      )
    const parent = await startEngine({ ...insideStep(child.url, signedIn), onCancel })
    const id = await begin(parent, "go")
    await comesTo(parent, id, "Suspended")
    await expectCanceled(child, await cancel(parent, id))
  })
})

it("gives up visibly where only a credential would do, and sends none", async () => {
  const child = await startLockedChild()
  const parent = await startEngine(insideStep(child.url, signedIn), { logger: silent })
  const id = await begin(parent, "go")
  await comesTo(parent, id, "Suspended")
  const log = await cancel(parent, id)
  expect([await child.state(), log.at(-1).gaveUp]).toEqual(["TASK_STATE_WORKING", ["delegate:work"]])
  expect(log.find(({ type }) => type === "StepFailed").error.message).toContain(child.turns[0].taskId)
})

it.each(["jsonrpc", "rest", "grpc"])(
  "cancels the official SDK's task from inside a finished step, over %s",
  async (binding) => {
    const official = await startOfficial()
    onTestFinished(official.stop)
    const delegating = parentOf(official.url, { binding }, () => Effect.void)
    const run = (turn) => Effect.andThen(turn.step("outer", delegating.run(turn)), turn.ask("Wait?"))
    const parent = await startEngine({ ...delegating, run })
    const { task } = await parent.run(parent.engine.send("chunks 1 600000"))
    expect((await cancel(parent, task.id)).at(-1).gaveUp).toBeUndefined()
    const { tasks } = await (await clientOf(official.url)).list()
    expect(tasks.map(({ status }) => status.state)).toEqual(["TASK_STATE_CANCELED"])
  }
)

it("cancels the child of an agent that does not resume when its node stops, without running its code again", async () => {
  const child = await startChild()
  let runs = 0
  const delegating = parentOf(child.url, {}, (_, { result }) => (runs++, result))
  const store = await sharedStore()
  const start = () => startEngine({ ...delegating, onCrash: "fail" }, { store })
  const first = await start()
  const id = await begin(first, "hold")
  await until(() => runs > 0)
  await first.runtime.dispose()
  const log = await comesTo(await start(), id, "CleanedUp")
  expect([await child.state(), log.at(-1).gaveUp, runs]).toEqual(["TASK_STATE_CANCELED", undefined, 1])
})

it.each([
  ["in the agent's list", true],
  ["by repeating the send, where the agent lists nothing", false]
])("finds the child of a send that was never answered %s", async (_, shareAnonymousTasks) => {
  const child = await startChild({}, { shareAnonymousTasks })
  let isFirst = true
  const interceptors = [{ after: () => isFirst && unanswered.interceptors[0].after() }]
  const parent = await startEngine(parentOf(child.url, { interceptors }), { limits: { settleMillis: 20 } })
  const id = await begin(parent, "hold")
  await until(() => child.turns.length > 0)
  isFirst = false
  const log = await cancel(parent, id)
  expect([await child.state(), log.at(-1).gaveUp, child.turns.length]).toEqual([
    "TASK_STATE_CANCELED",
    undefined,
    1
  ])
})

it("starts nothing to cancel it, where the agent was never reached", async () => {
  const child = await startChild()
  const { card } = await clientOf(child.url)
  await child.runtime.dispose()
  const parent = await startEngine(parentOf(card))
  const id = await begin(parent, "hold")
  await until(async () => countOf(await logOf(parent, id), "StepFailed") > 0)
  const log = await cancel(parent, id)
  expect(log.filter(({ name }) => name?.startsWith("clean-up:"))).toEqual([])
})

it("keeps trying to cancel a child that is out of reach", async () => {
  const store = await sharedStore()
  const child = await startChild({}, { store })
  const parent = await startEngine(parentOf(child.url, { retry: { times: 0 } }, (turn) => turn.ask("Wait?")))
  const { task } = await parent.run(parent.engine.send("hold"))
  await child.runtime.dispose()
  await parent.run(parent.engine.cancel({ id: task.id }))
  await comesTo(parent, task.id, "Suspended")
  const again = await startChild({}, { store }, { port: Number(new URL(child.url).port) })
  await comesTo(parent, task.id, "CleanedUp")
  expect(await again.state()).toBe("TASK_STATE_CANCELED")
})

it("leaves alone the child of a parent that completes, and one that was seen to end", async () => {
  const child = await startChild()
  const calls = []
  const options = { interceptors: [{ before: ({ operation }) => void calls.push(operation) }] }
  const rest = (turn, { result }) =>
    turn.text === "hold" ? Effect.void : Effect.andThen(result, turn.fail("No"))
  const parent = await startEngine(parentOf(child.url, options, rest))
  await parent.run(parent.engine.send("hold"))
  const id = await begin(parent, "quick")
  await comesTo(parent, id, "CleanedUp")
  expect([await child.state(), calls.includes("CancelTask")]).toEqual(["TASK_STATE_WORKING", false])
})

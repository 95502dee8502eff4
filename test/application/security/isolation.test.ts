/** Every operation, on every binding and version, against a task in each condition that is someone else's. */
import { randomUUID } from "node:crypto"
import { describe, expect, test } from "vitest"
import { interfacesOf } from "../../../src/domain/protocol/interfaces.ts"
import { fetchCard } from "../../../src/client.ts"
import demo from "../../../src/cli/serve/demo.ts"
import { operationNames } from "../../../src/transports/gateway/operations.ts"
import { message, result } from "../../support/rpc.ts"
import { as, auth, requestsAbout, unreachedWebhooks } from "./support.ts"
import { canList, dial, listenOnAll, outcomeOf, wires } from "./wires.ts"

const conditions = {
  running: ["sleep 600000", "TASK_STATE_WORKING"],
  parked: ["ask", "TASK_STATE_INPUT_REQUIRED"],
  ended: ["hello", "TASK_STATE_COMPLETED"]
}

// 0.3 names no tenant, so the outsider is always in the default one.
const outsiders = [
  { outsider: "another caller", subject: "bob", tenant: "" },
  { outsider: "another tenant", subject: "alice", tenant: "acme" }
]

const serve = () => listenOnAll(demo, { auth, push: unreachedWebhooks })

/** Starts a task of Alice's with a webhook. `look` gives all that she can see of both. */
const alicesTask = async (url, tenant, [text, state]) => {
  const ask = (operation, params) => result(url, operation, { ...params, tenant }, as("alice"))
  const { task } = await ask("SendMessage", {
    message: message(text),
    configuration: { returnImmediately: true }
  })
  await expect.poll(async () => (await ask("GetTask", task)).status.state, { timeout: 30_000 }).toBe(state)
  await ask("CreateTaskPushNotificationConfig", { taskId: task.id, id: "hook", url: "https://hooks.test/" })
  const look = async () => [
    await ask("GetTask", task),
    await ask("ListTaskPushNotificationConfigs", { taskId: task.id })
  ]
  return { ...task, look }
}

test("the matrix leaves out no interface of the card, and no operation that names a task", async () => {
  expect(interfacesOf(await fetchCard((await serve()).url))).toHaveLength(wires.length)
  expect(operationNames.filter((name) => !(name in requestsAbout("")))).toEqual([
    "ListTasks",
    "GetExtendedAgentCard"
  ])
})

describe.each(wires)("$binding $version", (wire) => {
  test.each(outsiders)("gives $outsider the answer for a missing task", async ({ subject, tenant }) => {
    const { url } = await serve()
    // A position must not open the stream of an ended task either.
    const call = await dial(url, wire, { headers: { ...as(subject).headers, "last-event-id": "1" } })
    for (const [condition, how] of Object.entries(conditions)) {
      const { id, contextId, look } = await alicesTask(url, tenant, how)
      const before = await look()
      const missing = requestsAbout(randomUUID())
      for (const [operation, request] of Object.entries(requestsAbout(id))) {
        const answer = await call(operation, request)
        expect(outcomeOf(answer), `${operation}, ${condition}`).toBe("TaskNotFound")
        expect(answer, `${operation}, ${condition}`).toEqual(await call(operation, missing[operation]))
      }
      for (const filter of canList(wire) ? [{}, { contextId }] : []) {
        expect((await call("ListTasks", filter)).result).toMatchObject({ tasks: [], totalSize: 0 })
      }
      expect(await look()).toEqual(before)
    }
  })

  test("lets the owner reach the task with those same requests", async () => {
    const { url } = await serve()
    const call = await dial(url, wire, as("alice"))
    const { id } = await alicesTask(url, "", conditions.parked)
    for (const [operation, request] of Object.entries(requestsAbout(id))) {
      expect(outcomeOf(await call(operation, request)), operation).toMatch(
        /^(ok|Unsupported|TaskNotCancelable)/
      )
    }
  })

  test("refuses every operation without a valid key", async () => {
    const { url } = await serve()
    const requests = requestsAbout((await alicesTask(url, "", conditions.parked)).id)
    for (const credentials of [undefined, as("nobody")]) {
      const call = await dial(url, wire, credentials)
      for (const operation of operationNames.filter((name) => name !== "ListTasks" || canList(wire))) {
        expect(outcomeOf(await call(operation, requests[operation])), operation).toBe("Unauthenticated")
      }
    }
  })

  test("refuses a tenant that is not granted, whether or not the task is there", async () => {
    const { url } = await serve()
    const { id } = await alicesTask(url, "", conditions.parked)
    const call = await dial(url, wire, as("dave"))
    for (const [operation, request] of Object.entries(requestsAbout(id))) {
      const answer = await call(operation, request)
      expect(outcomeOf(answer), operation).toBe("Forbidden")
      expect(answer).toEqual(await call(operation, requestsAbout(randomUUID())[operation]))
    }
  })
})

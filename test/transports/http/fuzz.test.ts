import { expect, test } from "vitest"
import demo from "../../../src/cli/serve/demo.ts"
import { listen } from "../../support/engine.ts"
import { seeded } from "../../support/random.ts"
import { message } from "../../support/rpc.ts"
import { call, envelope, sendBody } from "./support.ts"

const oddities = ["", "x", "%", "%00", "%ed%a0%80", "%2F", ":", "__proto__", "-1", "1e999", "true"]
const starts = ["", "", "", "v1/", "acme/", "%ff/"]
const paths = [
  "",
  "",
  "message:send",
  "tasks",
  "tasks/$",
  "tasks/$:cancel",
  "tasks/$:subscribe",
  "$/$",
  "card"
]
paths.push("tasks/$/pushNotificationConfigs/$", ".well-known/agent.json")
const names = ["pageSize", "pageToken", "status", "historyLength", "tenant", "A2A-Version", "__proto__"]
const oldMessage = { messageId: "1", role: "user", parts: [{ kind: "text", text: "hi" }] }
const bodies = [sendBody("hi"), { message: message("hi") }, envelope("message/send", { message: oldMessage })]

test("mangled requests get JSON and never an internal error", async () => {
  const { url } = await listen(demo)
  const { pick, below, chance } = seeded(1)
  const statuses = new Set()
  for (let round = 0; round < 1000; round++) {
    const body = Buffer.from(JSON.stringify(pick(bodies)))
    for (let flips = below(3); flips > 0; flips--) body[below(body.length)] = below(256)
    const path = pick(starts) + pick(paths).replaceAll("$", () => pick(oddities))
    const target = `${path}?${pick(names)}=${pick(oddities)}`
    const reply = await call(url + target, {
      ...(chance(0.6) ? { body } : { method: pick(["GET", "GET", "DELETE", "PUT"]) }),
      headers: { "a2a-version": pick(["1.0", "1.0", "", "0.3", "x"]), "last-event-id": pick(oddities) }
    })
    expect(reply.body, target).toBeTypeOf("object")
    expect(JSON.stringify(reply.body), target).not.toContain("INTERNAL")
    statuses.add(reply.status)
  }
  expect(statuses).toEqual(new Set([200, 400, 404, 405]))
})

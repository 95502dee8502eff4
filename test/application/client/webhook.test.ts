import { expect, it, vi } from "vitest"
import { foldFrames, textOf, userMessage, webhookReceiver } from "../../../src/client.ts"
import demo from "../../../src/cli/serve/demo.ts"
import { listen } from "../../support/engine.ts"
import { pieces } from "../../support/rpc.ts"
import { chunk, clientOf, mock, status } from "./support.ts"

const token = "a-secret-token"
const signed = { "x-a2a-notification-token": token }

const receiving = (options = {}) => {
  const events = []
  return { events, ...webhookReceiver({ token, onEvent: (event) => events.push(event), ...options }) }
}

it.each(["1.0", "0.3"])(
  "takes this server's %s notifications once, though each comes twice",
  async (version) => {
    const { events, receive } = receiving()
    const hook = await mock(async ({ headers, body }, { raw }) => {
      const [code] = await Promise.all([1, 2].map(() => receive(headers, JSON.stringify(body))))
      raw.writeHead(code).end()
    })
    const client = await clientOf((await listen(demo, { push: { allowPrivate: true } })).url, { version })
    await client.send({
      message: userMessage("chunks 5"),
      configuration: { taskPushNotificationConfig: { url: hook.url, token } }
    })
    await expect.poll(() => foldFrames(events)?.status.state).toBe("TASK_STATE_COMPLETED")
    expect(textOf(foldFrames(events))).toBe(pieces("chunk", 5))
    expect(events).toHaveLength(hook.requests.length)
  }
)

it("checks the token, in any of the headers that carry one, before the body", async () => {
  const { events, fetch } = receiving()
  const post = async (headers, body = JSON.stringify(chunk("x"))) =>
    (await fetch(new Request("http://receiver.invalid", { method: "POST", headers, body }))).status
  expect([
    await post({}),
    await post({ "x-a2a-notification-token": "wrong" }, "{"),
    await post(signed, "{")
  ]).toEqual([401, 401, 400])
  expect(events).toEqual([])
  for (const headers of [signed, { "a2a-notification-token": token }, { authorization: `Bearer ${token}` }]) {
    expect(await post(headers)).toBe(204)
  }
})

it("drops another server's repeated status, but not its equal chunks", async () => {
  const { events, receive } = receiving()
  const sent = [status("WORKING"), status("WORKING"), chunk("la"), chunk("la"), status("COMPLETED")]
  for (const event of sent) await receive(signed, JSON.stringify(event))
  expect(events).toEqual(sent.slice(1))
})

it("takes a notification again after its handler has failed", async () => {
  const onEvent = vi.fn().mockRejectedValueOnce(new Error("database away"))
  const onError = vi.fn()
  const { receive } = receiving({ onEvent, onError })
  const deliver = () => receive({ ...signed, "a2a-generation": "2" }, JSON.stringify(status("WORKING")))
  expect([await deliver(), await deliver(), await deliver()]).toEqual([500, 204, 204])
  expect([onEvent.mock.calls.length, onError.mock.calls.length]).toEqual([2, 1])
})

import { expect, test } from "vitest"
import { foldFrames } from "../../../src/index.ts"
import { run, serve, sqliteStore } from "../../support/process.ts"
import { answerOf, pieces, result, rpc } from "../../support/rpc.ts"
import { eventually, hangUp, never, sendRequest, startWebhook, upTo } from "./support.ts"

const env = { A2A_PUSH_KEY: "k".repeat(32) }

test("webhooks that are down or hanging while the server is killed later get every event, in order", async () => {
  const [down, hanging] = [
    await startWebhook(hangUp),
    await startWebhook(({ generation }) => (generation < 3 ? 200 : never()))
  ]
  const args = ["--demo", "--store", sqliteStore(), "--lease", "1s", "--allow-private-webhooks"]
  const first = await serve(args, { env })
  const start = async ({ url }) => {
    const request = sendRequest("steps 30 40", { url, token: "hush-token" })
    request.configuration.returnImmediately = true
    return (await result(first.url, "SendMessage", request)).task.id
  }
  const ids = [await start(down), await start(hanging)]
  await eventually(() => expect([down.requests.length > 0, hanging.requests.length]).toEqual([true, 3]))
  await first.stop("SIGKILL")

  down.answer = hanging.answer = () => 200
  const second = await serve(args, { env })
  for (const [index, hook] of [down, hanging].entries()) {
    await hook.completed()
    const unrepeated = [...new Map(hook.accepted.map(({ generation, body }) => [generation, body]))]
    expect(unrepeated.map(([generation]) => generation)).toEqual(upTo(unrepeated.length))
    const task = await result(second.url, "GetTask", { id: ids[index] })
    expect(foldFrames(unrepeated.map(([, body]) => body))).toEqual(task)
    expect(answerOf(task)).toBe(pieces("step", 30))
    expect(hook.accepted.at(-1).headers["a2a-notification-token"]).toBe("hush-token")
  }
})

test("the commands list a webhook that gave up and have the running server send to it again", async () => {
  const hook = await startWebhook(() => 503)
  const store = ["--store", sqliteStore()]
  const server = await serve(["--demo", ...store, "--allow-private-webhooks", "--push-retry", "0"])
  const config = { id: "hook\u001b[2J", url: `${hook.url}/hush-path`, token: "hush-token" }
  const { task } = await result(server.url, "SendMessage", sendRequest("hello", config))
  await eventually(() => expect(server.output.stderr).toContain("A webhook gave up"))

  const failed = await run(["push", "failed", ...store])
  expect(failed.stdout).toContain(`${task.id}  hook\\u001b[2J  127.0.0.1:${hook.port}  gave-up`)
  expect(failed.stdout).toContain("1 failure: The webhook answered 503\n1 webhook gave up\n")
  expect(failed.stdout + server.output.stderr).not.toContain("hush")
  expect(server.output.stderr).not.toContain("\u001b[2J")

  hook.answer = () => 200
  expect((await run(["push", "retry", task.id, ...store])).stdout).toContain("1 webhook will be tried again")
  await hook.completed()
  expect(hook.generations()).toEqual([1, 2, 3, 4])
  await server.stop("SIGTERM")
  expect(JSON.parse((await run(["push", "status", task.id, "--json", ...store])).stdout)).toMatchObject({
    state: "up-to-date",
    delivered: 4
  })
})

test("without its flag, serve refuses a loopback webhook", async () => {
  const hook = await startWebhook()
  const { url } = await serve(["--demo", "--store", "memory"])
  expect((await rpc(url, "SendMessage", sendRequest("hello", { url: hook.url }))).error).toMatchObject({
    code: -32602
  })
})

test("a short key is refused without being repeated", async () => {
  const { code, stderr } = await run([
    "serve",
    "--demo",
    "--store",
    "memory",
    "--port",
    "0",
    "--push-key",
    "hush"
  ])
  expect([code, stderr]).toEqual([
    2,
    "a2a-ledger: A --push-key needs at least 32 characters: try openssl rand -base64 32\n"
  ])
})

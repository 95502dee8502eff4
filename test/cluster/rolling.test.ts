import { spawn } from "node:child_process"
import { once } from "node:events"
import { readFileSync, writeFileSync } from "node:fs"
import { join } from "node:path"
import * as Sdk from "@a2a-js/sdk"
import { ClientFactory } from "@a2a-js/sdk/client"
import { expect, onTestFinished, test } from "vitest"
import { foldFrames } from "../../src/index.ts"
import { find, freePort } from "../support/database-servers.ts"
import { describeStores, freshStore, query } from "../support/databases.ts"
import { root, scratch } from "../support/process.ts"
import { answerOf, message, pieces } from "../support/rpc.ts"
import { eventually, expectCleanAudit, node, readiness } from "./support.ts"

/** nginx with the manual's block, in which only the ports are changed. */
const startProxy = async (ports) => {
  const [, block] = /```nginx\n(.*?)```/s.exec(readFileSync(join(root, "docs/operations.md"), "utf8"))
  const folder = scratch()
  const temporary = ["client_body", "proxy", "fastcgi", "uwsgi", "scgi"].map(
    (use) => `${use}_temp_path ${use};`
  )
  writeFileSync(
    join(folder, "nginx.conf"),
    `daemon off; master_process off; pid nginx.pid; events {}
    http { access_log off; ${temporary.join(" ")} ${block.replace(/:(\d{4})\b/g, (_, port) => `:${ports[port]}`)} }`
  )
  const nginx = spawn(find("nginx"), ["-p", folder, "-c", "nginx.conf", "-e", "error.log"], {
    stdio: "ignore"
  })
  const exited = once(nginx, "close")
  onTestFinished(() => (nginx.kill(), exited))
}

const conversationsOf = (client) => {
  const request = (...said) => Sdk.SendMessageRequest.fromJSON({ message: message(...said) })
  const send = async (...said) => Sdk.Task.toJSON(await client.sendMessage(request(...said)))
  const stream = async (text) =>
    foldFrames(
      await Array.fromAsync(client.sendMessageStream(request(text)), (event) =>
        Sdk.StreamResponse.toJSON(event)
      )
    )
  return [
    [() => send("hello"), "hello"],
    [() => send("steps 3 100"), pieces("step", 3)],
    [() => send("nap 200"), "nap 200"],
    [() => stream("chunks 5 60"), pieces("chunk", 5)],
    [async () => send("yes", { taskId: (await send("ask")).id }), "yes"]
  ]
}

describeStores(["postgres"], (kind) => {
  test.skipIf(!find("nginx") && !process.env.CI)(
    "behind nginx, the official client sees nothing of a rolling restart",
    async () => {
      const store = await freshStore(kind)
      const ports = { 4100: await freePort(), 4101: await freePort(), 8080: await freePort() }
      const url = `http://127.0.0.1:${ports[8080]}/`
      const startNode = (port) =>
        node(store, "--port", String(port), "--public-url", url, "--linger", "500ms")
      const nodePorts = [ports[4100], ports[4101]]
      const nodes = await Promise.all(nodePorts.map(startNode))
      await startProxy(ports)
      await eventually(async () => expect(await readiness({ url })).toBe(200))

      const conversations = conversationsOf(await new ClientFactory().createFromUrl(url))
      const failures = []
      let ended = 0
      let isRolling = true
      const callers = [...conversations, ...conversations].map(async ([converse, answer]) => {
        while (isRolling && failures.length === 0) {
          try {
            const task = await converse()
            expect([task.status.state, answerOf(task)]).toEqual(["TASK_STATE_COMPLETED", answer])
          } catch (error) {
            failures.push(error)
          }
          ended++
        }
      })
      const moreAnswers = (wanted = ended + 40) =>
        eventually(() => expect(ended > wanted || failures.length > 0).toBe(true))

      try {
        for (const [index, port] of nodePorts.entries()) {
          await moreAnswers()
          expect(await nodes[index].stop("SIGTERM")).toBe(0)
          nodes[index] = await startNode(port)
        }
        await moreAnswers()
      } finally {
        isRolling = false
        await Promise.all(callers)
      }
      expect(failures).toEqual([])
      expect(await query(store, "SELECT id FROM a2a_tasks")).toHaveLength(ended)
      await expectCleanAudit(store)
    }
  )
})

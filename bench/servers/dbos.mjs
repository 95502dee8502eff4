// The same steps as a DBOS workflow, behind bare node:http, which answers as much of a task as the load checks.
import { createServer } from "node:http"
import { json } from "node:stream/consumers"
import { DBOS } from "@dbos-inc/dbos-sdk"

const steps = DBOS.registerWorkflow(
  async (count) => {
    for (let step = 0; step < count; step++) await DBOS.runStep(async () => step, { name: `${step}` })
    return "done"
  },
  { name: "steps" }
)

DBOS.setConfig({
  name: "bench",
  systemDatabaseUrl: process.argv[2],
  enableOTLP: false,
  runAdminServer: false,
  logLevel: "error"
})
await DBOS.launch()

const server = createServer(async (request, response) => {
  const { params } = await json(request)
  const text = await steps(Number(params.message.parts[0].text.split(" ")[1]))
  const task = { status: { state: "TASK_STATE_COMPLETED" }, artifacts: [{ parts: [{ text }] }] }
  const body = JSON.stringify({ jsonrpc: "2.0", id: 1, result: { task } })
  response
    .writeHead(200, { "content-type": "application/json", "content-length": Buffer.byteLength(body) })
    .end(body)
}).listen(0, "127.0.0.1", () => console.log(`listening on http://127.0.0.1:${server.address().port}/`))

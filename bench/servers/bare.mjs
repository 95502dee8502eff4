// The limit: node:http parsing the request and answering with a finished echo, and nothing else.
import { createServer } from "node:http"

const server = createServer((request, response) => {
  const chunks = []
  request.on("data", (chunk) => chunks.push(chunk))
  request.on("end", () => {
    const { id, params } = JSON.parse(Buffer.concat(chunks).toString())
    const task = { status: { state: "TASK_STATE_COMPLETED" }, artifacts: [{ parts: params.message.parts }] }
    response.setHeader("content-type", "application/json")
    response.end(JSON.stringify({ jsonrpc: "2.0", id, result: { task } }))
  })
})
server.listen(0, "127.0.0.1", () => console.log(`listening on http://127.0.0.1:${server.address().port}/`))

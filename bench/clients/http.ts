/** HTTP for load. A plain call uses a bare socket, so that the generator needs far less CPU than any server. */
import { once } from "node:events"
import { request } from "node:http"
import { connect } from "node:net"

/** One keep-alive connection, with one request on it at a time. */
export const openConnection = async (url) => {
  const { hostname, port, host } = new URL(url)
  const socket = connect({ host: hostname, port: Number(port), noDelay: true })
  await once(socket, "connect")
  let waiting, chunks, missing
  socket.on("data", (chunk) => {
    if (missing === undefined) {
      const end = chunk.indexOf("\r\n\r\n")
      missing = Number(/content-length: (\d+)/i.exec(chunk.latin1Slice(0, end))[1])
      chunk = chunk.subarray(end + 4)
    }
    chunks.push(chunk)
    if ((missing -= chunk.length) === 0) waiting.resolve(JSON.parse(Buffer.concat(chunks).toString()))
  })
  socket.on("close", () => waiting?.reject(new Error("The server closed the connection")))
  socket.on("error", (error) => waiting?.reject(error))
  const post = (path, version, value) => {
    const body = JSON.stringify(value)
    waiting = Promise.withResolvers()
    chunks = []
    missing = undefined
    socket.write(
      `POST ${path} HTTP/1.1\r\nHost: ${host}\r\nA2A-Version: ${version}\r\nContent-Type: application/json\r\nContent-Length: ${Buffer.byteLength(body)}\r\n\r\n${body}`
    )
    return waiting.promise
  }
  return { post, close: () => socket.destroy() }
}

/** Calls `onEvent` with each event's data, and resolves when the stream ends. */
export const postForEvents = (url, version, value, onEvent, signal) =>
  new Promise((resolve, reject) => {
    const headers = {
      "a2a-version": version,
      "content-type": "application/json",
      accept: "text/event-stream"
    }
    const call = request(url, { method: "POST", headers, signal }, (response) => {
      let rest = ""
      response.setEncoding("utf8").on("data", (text) => {
        const blocks = (rest + text).split("\n\n")
        rest = blocks.pop()
        for (const block of blocks) onEvent(JSON.parse(block.slice(block.indexOf("data:") + 5)))
      })
      response.on("end", resolve).on("error", reject)
    })
    call.on("error", reject).end(JSON.stringify(value))
  })

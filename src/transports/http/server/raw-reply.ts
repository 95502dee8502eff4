import { STATUS_CODES } from "node:http"
import type { Duplex } from "node:stream"
import type { TextReply } from "./exchange.ts"

/** Answers and closes a connection that Node has handed over for an upgrade. */
export const endWith = (socket: Duplex, { status, headers, body }: TextReply) => {
  const fields = Object.entries({
    ...headers,
    connection: "close",
    "content-length": Buffer.byteLength(body)
  })
  const head = [
    `HTTP/1.1 ${status} ${STATUS_CODES[status]}`,
    ...fields.map(([name, value]) => `${name}: ${value}`)
  ]
  socket.end(`${head.join("\r\n")}\r\n\r\n${body}`, () => socket.destroy())
}

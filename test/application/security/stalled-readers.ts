/** Clients that open a stream and then read nothing, until `resume` counts the bytes to its end. */
import { once } from "node:events"
import { request } from "node:http"
import { connect } from "node:http2"
import { WebSocket } from "ws"
import { protocols } from "../../../src/transports/grpc/rpcs.ts"

const envelope = (params) => JSON.stringify({ jsonrpc: "2.0", id: 1, method: "SendStreamingMessage", params })

const countBytes = (readable) => readable.reduce((bytes, piece) => bytes + piece.length, 0)

const overHttp = async (url, body) => {
  const headers = { "content-type": "application/json", "a2a-version": "1.0" }
  const [response] = await once(request(url, { method: "POST", headers, agent: false }).end(body), "response")
  return { resume: () => countBytes(response) }
}

export const stalledReaders = {
  jsonrpc: ({ url }, params) => overHttp(url, envelope(params)),

  rest: ({ url }, params) => overHttp(`${url}message:stream`, JSON.stringify(params)),

  grpc: async ({ grpcAddress }, params) => {
    const rpc = protocols["1.0"].rpcs.get("SendStreamingMessage")
    const message = rpc.request.encode(params)
    const prefix = Buffer.alloc(5)
    prefix.writeUInt32BE(message.length, 1)
    const session = connect(`http://${grpcAddress}`)
    const headers = {
      ":method": "POST",
      ":path": rpc.path,
      "content-type": "application/grpc",
      te: "trailers"
    }
    const stream = session.request(headers).end(Buffer.concat([prefix, message]))
    await once(stream, "response")
    return { resume: () => countBytes(stream).finally(() => session.close()) }
  },

  websocket: async ({ url }, params) => {
    const socket = new WebSocket(url.replace("http", "ws"), "a2a.v1", { headers: { "a2a-version": "1.0" } })
    await once(socket, "open")
    socket.pause()
    socket.send(envelope(params))
    const resume = async () => {
      let bytes = 0
      socket.on("message", (data) =>
        data.includes("ws/StreamEnd") ? socket.close() : (bytes += data.length)
      )
      socket.resume()
      await once(socket, "close")
      return bytes
    }
    return { resume }
  }
}

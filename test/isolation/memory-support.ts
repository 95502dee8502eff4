/** A server with a heap of 512 MB, and bare clients that count the bytes of an answer or do not read it at all. */
import { once } from "node:events"
import { request } from "node:http"
import { connect } from "node:http2"
import { join } from "node:path"
import { expect, onTestFinished } from "vitest"
import { WebSocket } from "ws"
import { protocols } from "../../src/transports/grpc/rpcs.ts"
import { nodeFlags, serve, spawnNode, sqliteStore } from "../support/process.ts"
import { message, result } from "../support/rpc.ts"

export const MB = 1_000_000

const smallHeap = { NODE_OPTIONS: "--max-old-space-size=512" }

const withCalls = (server) => {
  const send = async (text, details = {}, configuration = {}) =>
    (await result(server.url, "SendMessage", { message: message(text, details), configuration })).task
  return {
    ...server,
    send,
    /** The server still answers, and has never held 700 MB. */
    expectBounded: async () => {
      const peak = Number((await send("peak")).status.message.parts[0].text)
      console.log(`The server's peak was ${Math.round(peak)} MB`)
      expect(peak).toBeLessThan(700)
    }
  }
}

export const smallServer = async ({ store = sqliteStore(), limits = {}, env = {}, flags = [] } = {}) => {
  const named = Object.entries(limits).map((limit) => limit.join("="))
  const agent = join(import.meta.dirname, "memory-agent.ts")
  const limitFlags = named.length > 0 ? ["--limits", named.join(",")] : []
  const server = await serve(
    [agent, "--store", store, "--grpc-port", "0", "--share-anonymous-tasks", ...limitFlags, ...flags],
    { env: { ...smallHeap, ...env } }
  )
  const [, grpcAddress] = await server.printed(/gRPC is at (\S+)/)
  return withCalls({ ...server, grpcAddress, store })
}

export const smallFetchHost = async ({ limits = {} } = {}) => {
  const host = join(import.meta.dirname, "memory-fetch-host.ts")
  const server = spawnNode([...nodeFlags, host, sqliteStore(), JSON.stringify(limits)], { env: smallHeap })
  onTestFinished(() => server.stop())
  return withCalls({ ...server, url: (await server.printed(/http\S+/))[0] })
}

export const envelope = (method, params, id = 1) => JSON.stringify({ jsonrpc: "2.0", id, method, params })

/** Reads until `enough` bytes have come or the answer ends. A cut connection ends it too. */
const reading = (readable, enough) =>
  new Promise((resolve) => {
    let bytes = 0
    if (readable.destroyed) resolve(bytes)
    readable.on("data", ({ length }) => (bytes += length) >= enough && resolve(bytes))
    readable.on("error", () => {}).on("close", () => resolve(bytes))
  })

const overHttp = async (url, method, body, version = "1.0", chunked = false) => {
  const headers = { "content-type": "application/json", "a2a-version": version }
  const outgoing = request(url, { method, headers, agent: false }).on("error", () => {})
  onTestFinished(() => void outgoing.destroy())
  if (chunked) outgoing.write(body)
  const [response] = await once(outgoing.end(chunked ? undefined : body), "response")
  response.on("error", () => {})
  return { status: response.statusCode, read: (enough = Infinity) => reading(response, enough) }
}

const restRoutes = {
  SendMessage: () => ["POST", "message:send"],
  GetTask: ({ id }) => ["GET", `tasks/${id}`],
  SubscribeToTask: ({ id }) => ["GET", `tasks/${id}:subscribe`]
}

const grpcStatuses = { 3: 408, 8: 413, 14: 503 }
const closeStatuses = { 1006: 408, 1009: 413, 1013: 503 }

export const openSocket = async ({ url }) => {
  const socket = new WebSocket(url.replace("http", "ws"), "a2a.v1", { headers: { "a2a-version": "1.0" } })
  onTestFinished(() => socket.terminate())
  await once(socket, "open")
  return socket.on("error", () => {})
}

/**
 * For each binding: encodes a request once, and gives a function that makes the call on a connection of its own.
 * That resolves with the answer's status, in HTTP's terms, and reads no further until `read` is called.
 */
export const bareClients = {
  jsonrpc: ({ url }, operation, params) => {
    const body = Buffer.from(envelope(operation, params))
    return () => overHttp(url, "POST", body)
  },

  /** Its bodies go without a length. */
  rest: ({ url }, operation, params) => {
    const [method, path] = restRoutes[operation](params)
    const body = method === "POST" ? Buffer.from(JSON.stringify(params)) : undefined
    return () => overHttp(url + path, method, body, "1.0", body !== undefined)
  },

  v03: ({ url }, operation, params) => {
    const method = { SendMessage: "message/send", GetTask: "tasks/get", SubscribeToTask: "tasks/resubscribe" }
    const parts = params.message?.parts.map(({ text, data }) =>
      data ? { kind: "data", data: { data } } : { kind: "text", text }
    )
    const old = parts ? { message: { ...params.message, kind: "message", role: "user", parts } } : params
    const body = Buffer.from(envelope(method[operation], old))
    return () => overHttp(url, "POST", body, "0.3")
  },

  grpc: ({ grpcAddress }, operation, params) => {
    const rpc = protocols["1.0"].rpcs.get(operation)
    const body = Buffer.concat([Buffer.alloc(5), rpc.request.encode(params)])
    body.writeUInt32BE(body.length - 5, 1)
    return async () => {
      const session = connect(`http://${grpcAddress}`, { maxSessionMemory: 100 }).on("error", () => {})
      onTestFinished(() => session.destroy())
      const headers = {
        ":method": "POST",
        ":path": rpc.path,
        "content-type": "application/grpc",
        te: "trailers"
      }
      const stream = session.request(headers).on("error", () => {})
      const [{ "grpc-status": code }] = await once(stream.end(body), "response")
      if (code) session.destroy()
      return { status: code ? grpcStatuses[code] : 200, read: (enough = Infinity) => reading(stream, enough) }
    }
  },

  /** An answer is whole by the time that it has a status. */
  websocket: (server, operation, params) => {
    const body = Buffer.from(envelope(operation, params))
    return async () => {
      const socket = await openSocket(server)
      socket.send(body, { binary: false, mask: true })
      return new Promise((resolve) => {
        const answer = (status, bytes) => resolve({ status, read: async () => bytes })
        socket.once("message", (data) => answer(data.includes('"UNAVAILABLE"') ? 503 : 200, data.length))
        socket.once("close", (code) => answer(closeStatuses[code], 0))
      })
    }
  }
}

export const times = (count, call) => Promise.all(Array.from({ length: count }, (_, index) => call(index)))

import { once } from "node:events"
import { connect } from "node:http2"
import { Client, credentials, Metadata } from "@grpc/grpc-js"
import * as Layer from "effect/Layer"
import { onTestFinished } from "vitest"
import demo from "../../../src/cli/serve/demo.ts"
import { GrpcServer } from "../../../src/grpc.ts"
import { Engine } from "../../../src/index.ts"
import { Gateway } from "../../../src/transports/gateway/gateway.ts"
import { protocols, rpcsIn } from "../../../src/transports/grpc/rpcs.ts"
import { detailsIn } from "../../../src/transports/grpc/status.ts"
import { engineLayer, runtimeOf } from "../../support/engine.ts"

export const listenGrpc = async (agent = demo, engineOptions = {}, serverOptions = {}) => {
  const engine = engineLayer(agent, { push: { resolve: async () => [] }, ...engineOptions })
  const runtime = runtimeOf(Layer.provideMerge(GrpcServer.layer({ port: 0, ...serverOptions }), engine))
  return { ...(await runtime.runPromise(GrpcServer)), engine: await runtime.runPromise(Engine), runtime }
}

/** The address of a server on the demo agent's gateway, with some of its members replaced. */
export const listenOnGateway = async (replaced) => {
  const gateway = Layer.effect(
    Gateway,
    Gateway.useSync((real) => ({ ...real, ...replaced }))
  )
  const server = GrpcServer.layer({ port: 0 }).pipe(Layer.provide(gateway), Layer.provide(engineLayer(demo)))
  return (await runtimeOf(server).runPromise(GrpcServer)).address
}

export const v1 = Object.fromEntries(protocols["1.0"].rpcs)
export const v03 = Object.fromEntries(protocols["0.3"].rpcs)
export const rpcsOf = (file) => Object.fromEntries(rpcsIn(file).map((rpc) => [rpc.name, rpc]))

/** A plain grpc-js client. A request that is a Buffer is sent as it is. */
export const dial = (address) => {
  const client = new Client(address, credentials.createInsecure(), { "grpc.enable_http_proxy": 0 })
  onTestFinished(() => client.close())
  const framing = ({ path, request, response }) => [
    path,
    (value) => (Buffer.isBuffer(value) ? value : request.encode(value)),
    (bytes) => response.decode(bytes)
  ]
  const metadata = (headers) => Metadata.fromHttp2Headers(headers)
  return {
    /** Resolves with `{ value, headers }`, or with `{ code, message, details, reason }`. */
    unary: (rpc, request, headers = {}, options = {}) =>
      new Promise((resolve) => {
        let received
        client
          .makeUnaryRequest(...framing(rpc), request, metadata(headers), options, (error, value) => {
            if (!error) return resolve({ value, headers: received })
            const details = detailsIn(error)
            resolve({ code: error.code, message: error.details, details, reason: details?.[0].reason })
          })
          .on("metadata", (sent) => (received = sent.getMap()))
      }),
    stream: (rpc, request, headers = {}) =>
      client.makeServerStreamRequest(...framing(rpc), request, metadata(headers)),
    duplex: (rpc) => client.makeBidiStreamRequest(...framing(rpc))
  }
}

/** Bare HTTP/2, for what a gRPC client would not do. */
export const dialHttp2 = async (address) => {
  const session = connect(`http://${address}`).on("error", () => {})
  onTestFinished(() => session.destroy())
  const [settings] = await once(session, "remoteSettings")
  const open = ({ path }, headers = {}) =>
    session
      .request({ ":method": "POST", ":path": path, "content-type": "application/grpc", ...headers })
      .on("error", () => {})
  return { settings, open }
}

export const framed = (bytes) => {
  const head = Buffer.alloc(5)
  head.writeUInt32BE(bytes.length, 1)
  return Buffer.concat([head, bytes])
}

import { once } from "node:events"
import { status } from "@grpc/grpc-js"
import { create, createFileRegistry, fromBinary } from "@bufbuild/protobuf"
import { FileDescriptorProtoSchema, FileDescriptorSetSchema } from "@bufbuild/protobuf/wkt"
import { describe, expect, onTestFinished, test, vi } from "vitest"
import demo from "../../../src/cli/serve/demo.ts"
import { Auth } from "../../../src/index.ts"
import { health, reflection } from "../../../src/transports/grpc/wire/standard.ts"
import { message } from "../../support/rpc.ts"
import { dial, dialHttp2, listenGrpc, listenOnGateway, rpcsOf, v1 } from "./support.ts"

const { Check, List, Watch } = rpcsOf(health)

describe("health", () => {
  test("is told for the server and for each service, without credentials", async () => {
    const client = dial(
      (await listenGrpc(demo, { auth: Auth.custom(() => undefined) }, { v03: false })).address
    )
    const serving = { status: "SERVING" }
    expect((await client.unary(Check, {})).value).toEqual(serving)
    expect((await client.unary(Check, { service: "lf.a2a.v1.A2AService" })).value).toEqual(serving)
    expect((await client.unary(Check, { service: "a2a.v1.A2AService" })).code).toBe(status.NOT_FOUND)
    expect((await client.unary(List, {})).value.statuses).toEqual({
      "": serving,
      "lf.a2a.v1.A2AService": serving
    })
  })

  test("is watched as readiness comes and goes", async () => {
    let ready = true
    const client = dial(await listenOnGateway({ isReady: () => ready }))
    const seen = []
    for await (const event of client.stream(Watch, {})) {
      if (seen.push(event.status) === 3) break
      ready = !ready
    }
    expect(seen).toEqual(["SERVING", "NOT_SERVING", "SERVING"])
  })
})

test.each(reflection.map((file) => [file.proto.package, file]))(
  "%s describes what is served",
  async (_, file) => {
    const call = dial((await listenGrpc()).address).duplex(rpcsOf(file).ServerReflectionInfo)
    call.write({ listServices: "" })
    call.write({ fileContainingSymbol: "lf.a2a.v1.A2AService.GetTask" })
    call.write({ fileByFilename: "google/protobuf/struct.proto" })
    call.write({ allExtensionNumbersOfType: "a2a.v1.Task" })
    call.end({ fileContainingSymbol: "no.Such" })
    const [listed, bySymbol, byName, extensions, unknown] = await call.toArray()
    expect(listed.listServicesResponse.service.map(({ name }) => name)).toEqual([
      "lf.a2a.v1.A2AService",
      "a2a.v1.A2AService",
      "grpc.health.v1.Health",
      "grpc.reflection.v1.ServerReflection",
      "grpc.reflection.v1alpha.ServerReflection"
    ])
    const registryOf = ({ fileDescriptorResponse: { fileDescriptorProto } }) => {
      const files = fileDescriptorProto.map((text) =>
        fromBinary(FileDescriptorProtoSchema, Buffer.from(text, "base64"))
      )
      return createFileRegistry(create(FileDescriptorSetSchema, { file: files.toReversed() }))
    }
    expect(registryOf(bySymbol).getService("lf.a2a.v1.A2AService").methods).toHaveLength(11)
    expect(registryOf(byName).getMessage("google.protobuf.Value")).toBeDefined()
    expect(extensions.allExtensionNumbersResponse).toEqual({ baseTypeName: "a2a.v1.Task" })
    expect(unknown).toMatchObject({
      originalRequest: { fileContainingSymbol: "no.Such" },
      errorResponse: { errorCode: status.NOT_FOUND }
    })
  }
)

describe("starting", () => {
  test("on a taken port is one clear error", async () => {
    const { address } = await listenGrpc()
    const printed = vi.spyOn(console, "error")
    onTestFinished(() => printed.mockRestore())
    await expect(listenGrpc(demo, {}, { port: Number(address.split(":")[1]) })).rejects.toMatchObject({
      _tag: "ServeError",
      message: expect.stringMatching(`^Cannot listen on ${address}: .*EADDRINUSE`)
    })
    expect(printed).not.toHaveBeenCalled()
  })

  test("beyond loopback needs an authenticator", async () => {
    await expect(listenGrpc(demo, {}, { host: "0.0.0.0" })).rejects.toThrow(/anyone could call the agent/)
  })

  test("with a key that is no key says so", async () => {
    await expect(listenGrpc(demo, {}, { tls: { key: "key.pem", cert: "cert.pem" } })).rejects.toThrow(
      /TLS certificate is not/
    )
  })
})

test("stopping tells each stream to come back, waits for no idle or stuck caller, and frees the port", async () => {
  const { address, runtime } = await listenGrpc()
  const client = dial(address)
  const { id } = (await client.unary(v1.SendMessage, { message: message("ask") })).value.task
  const streams = [client.stream(v1.SubscribeToTask, { id }), client.stream(Watch, {})]
  const ends = streams.map((stream) => once(stream, "error"))
  await Promise.all(streams.map((stream) => once(stream, "data")))
  const { open } = await dialHttp2(address)
  const stuck = new Promise((resolve) => open(v1.GetTask).resume().on("close", resolve))
  await once(open(v1.GetTask).end(), "response")

  await runtime.dispose()
  await stuck
  for (const [error] of await Promise.all(ends)) {
    expect(error).toMatchObject({ code: status.UNAVAILABLE, details: expect.stringContaining("is stopping") })
  }
  expect((await listenGrpc(demo, {}, { port: Number(address.split(":")[1]) })).address).toBe(address)
})

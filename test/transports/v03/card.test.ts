import { Result } from "effect"
import { describe, expect, it } from "vitest"
import { decoder } from "../../../src/domain/protocol/decode.ts"
import { AgentCard } from "../../../src/index.ts"
import * as V03 from "../../../src/transports/v03/index.ts"
import { sent } from "./values.ts"

const read = (json) => Result.merge(decoder(AgentCard)(V03.readCard(sent(json))))
const at = (protocolVersion, protocolBinding) => ({
  url: "https://a.test/",
  protocolBinding,
  protocolVersion
})
const old = [at("0.3", "JSONRPC"), at("0.3", "HTTP+JSON")]
const flow = { tokenUrl: "https://a.test/token", scopes: { read: "Read" } }

const card = {
  name: "Åsa",
  description: "",
  version: "2",
  supportedInterfaces: [at("1.0", "GRPC"), ...old],
  capabilities: { streaming: true, extendedAgentCard: true },
  securitySchemes: {
    key: { apiKeySecurityScheme: { location: "header", name: "X-Key" } },
    bearer: { httpAuthSecurityScheme: { scheme: "Bearer", bearerFormat: "JWT" } },
    oauth: { oauth2SecurityScheme: { flows: { clientCredentials: flow } } },
    oidc: { openIdConnectSecurityScheme: { openIdConnectUrl: "https://a.test/oidc" } },
    mtls: { mtlsSecurityScheme: {} }
  },
  securityRequirements: [{ schemes: { oauth: { list: ["read"] }, key: {} } }, { schemes: { schemes: {} } }],
  defaultInputModes: ["text/plain"],
  defaultOutputModes: ["text/plain"],
  skills: [
    { id: "s", name: "S", description: "d", tags: [], securityRequirements: [{ schemes: { key: {} } }] }
  ]
}

describe("cards between versions", () => {
  it("writes a 0.3 card with one main URL and OpenAPI's security, and nothing of 1.0", () => {
    const written = sent(V03.writeCard({ ...card, signatures: [{ protected: "p", signature: "s" }] }))
    expect(written).toMatchObject({
      protocolVersion: "0.3.0",
      url: "https://a.test/",
      preferredTransport: "JSONRPC",
      additionalInterfaces: [{ transport: "JSONRPC" }, { transport: "HTTP+JSON" }],
      supportsAuthenticatedExtendedCard: true,
      securitySchemes: { key: { type: "apiKey", in: "header", name: "X-Key" }, mtls: { type: "mutualTLS" } },
      security: [{ oauth: ["read"], key: [] }, { schemes: [] }]
    })
    expect(JSON.stringify(written)).not.toMatch(
      /supportedInterfaces|securityRequirements|SecurityScheme"|"extendedAgentCard|signatures/
    )
  })

  it.each(["schema", "proto"])("reads back a 0.3 card in its %s form", (form) => {
    expect(read(V03.writeCard(card, form))).toEqual({ ...card, supportedInterfaces: old })
  })

  it("reads a hybrid card, and a 1.0 card, as the 1.0 card", () => {
    expect(V03.hybridCard(card)).toMatchObject(sent({ ...V03.writeCard(card), signatures: undefined }))
    expect(read(V03.hybridCard(card))).toEqual(card)
    expect(read(card)).toEqual(card)
  })

  it("leaves out a device-code scheme, which 0.3 cannot say", () => {
    const deviceCode = { ...flow, deviceAuthorizationUrl: "https://a.test/device" }
    const withDevice = {
      ...card,
      securitySchemes: { device: { oauth2SecurityScheme: { flows: { deviceCode } } } }
    }
    expect(V03.writeCard(withDevice).securitySchemes).toEqual({})
    expect(read(V03.hybridCard(withDevice))).toEqual(withDevice)
  })

  it("reads the cards that older agents really serve", () => {
    const securitySchemes = { oauth: { type: "oauth2", flows: { password: flow, clientCredentials: flow } } }
    expect(
      read({ name: "Old", url: "https://a.test/", protocolVersion: "0.2.5", skills: null, securitySchemes })
    ).toMatchObject({
      supportedInterfaces: [at("0.3", "JSONRPC")],
      skills: [],
      securitySchemes: { oauth: card.securitySchemes.oauth }
    })
  })

  it.each([
    null,
    [],
    { name: "A" },
    { name: "A", url: 1 },
    { ...card, skills: [7] },
    { ...card, securitySchemes: { a: {} } }
  ])("refuses %j", (json) => expect(read(json)._tag).toBe("InvalidParams"))
})

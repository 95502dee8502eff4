/** Whose a connection is, and the service parameters of its requests. Credentials are kept and checked again, so that they can expire. */
import { type IncomingMessage, maxHeaderSize } from "node:http"
import * as Effect from "effect/Effect"
import * as Predicate from "effect/Predicate"
import * as Result from "effect/Result"
import * as Schema from "effect/Schema"
import type { Caller, ServiceParameters } from "../../domain/caller.ts"
import { decoder } from "../../domain/protocol/decode.ts"
import { type A2AError, Forbidden, invalidField, InvalidRequest } from "../../domain/protocol/errors.ts"
import type { Gateway } from "../gateway/gateway.ts"
import { negotiateVersion } from "../gateway/negotiate.ts"
import type { Carrier } from "./protocol.ts"

/** The query stands in for `A2A-*` headers only: it must not forge one that a proxy vouches for. */
export const handshakeParameters = ({ url = "", headers }: IncomingMessage): ServiceParameters => {
  const query = [...new URLSearchParams(/\?.*/s.exec(url)?.[0])]
    .map(([name, value]) => [name.toLowerCase(), value] as const)
    .filter(([name]) => name.startsWith("a2a-"))
  return Object.fromEntries([
    ...query,
    ...Object.entries(headers).map(([name, value]) => [name, String(value)] as const)
  ])
}

const invalid = (problem: string) => Result.fail(new InvalidRequest({ message: `serviceParams: ${problem}` }))

export const requestParameters = (
  connection: ServiceParameters,
  serviceParams: unknown
): Result.Result<ServiceParameters, A2AError> => {
  if (serviceParams === undefined || serviceParams === null) return Result.succeed(connection)
  if (!Predicate.isObject(serviceParams)) return invalid("Expected an object")
  const own = new Map<string, string>()
  let size = 0
  for (const [key, value] of Object.entries(serviceParams)) {
    if (typeof value !== "string") return invalid(`Expected a string for ${key.slice(0, 100)}`)
    // They become headers when the agent calls another, so they keep to what headers allow.
    if ((size += key.length + value.length) > maxHeaderSize)
      return invalid(`Expected at most ${maxHeaderSize} characters`)
    if (/[\r\n]/.test(key + value)) return invalid("Expected no line breaks")
    const name = key.toLowerCase()
    if (own.has(name)) return invalid(`${name} is given twice`)
    own.set(name, value)
  }
  const version = negotiateVersion(own.get("a2a-version") ?? "1.0", false, "1.0")
  return typeof version === "string"
    ? Result.succeed({ ...connection, ...Object.fromEntries(own) })
    : Result.fail(version)
}

const decodeParams = decoder(Schema.Struct({ credentials: Schema.Record(Schema.String, Schema.String) }))

export class Identity {
  /** The connection's service parameters, with its current credentials. */
  parameters: ServiceParameters
  #subject: string | undefined
  readonly #gateway: Gateway["Service"]
  readonly #peer: string | undefined
  readonly #carriers: ReadonlyArray<Carrier>

  /** `caller` is missing where the handshake brought no credentials. */
  constructor(
    gateway: Gateway["Service"],
    carriers: ReadonlyArray<Carrier>,
    parameters: ServiceParameters,
    caller: Caller | undefined,
    peer: string | undefined
  ) {
    this.#gateway = gateway
    this.#carriers = carriers
    this.#peer = peer
    this.parameters = parameters
    this.#subject = caller?.subject
  }

  get subject() {
    return this.#subject
  }

  get isSignedIn() {
    return this.#subject !== undefined
  }

  get schemes() {
    return this.#carriers.map(({ scheme }) => scheme).join(",")
  }

  /** The caller, if the credentials still hold. */
  verify(): Effect.Effect<Caller, A2AError> {
    return this.#gateway.authenticate(this.parameters, this.#peer)
  }

  /** `ws/Authenticate`. A failure leaves the current credentials as they are. */
  signIn(params: unknown): Effect.Effect<void, A2AError> {
    return Effect.gen({ self: this }, function* () {
      const { credentials } = yield* Effect.fromResult(decodeParams(params))
      const parameters = { ...this.parameters }
      for (const { header } of this.#carriers) delete parameters[header]
      for (const [name, credential] of Object.entries(credentials)) {
        const carrier = this.#carriers.find(({ scheme }) => scheme === name)
        if (!carrier)
          return yield* invalidField("credentials", `Expected the card's schemes: ${this.schemes || "none"}`)
        const { header, prefix } = carrier
        const others = header === "cookie" && parameters.cookie ? `${parameters.cookie}; ` : ""
        parameters[header] = others + prefix + credential
      }
      const { subject } = yield* this.#gateway.authenticate(parameters, this.#peer)
      if (this.isSignedIn && subject !== this.subject)
        return yield* new Forbidden({
          message: "These credentials are another caller's: open a new connection"
        })
      this.#subject = subject
      this.parameters = parameters
    })
  }
}

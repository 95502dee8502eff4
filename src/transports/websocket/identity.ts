/** Whose a connection is. Its credentials are kept and checked again, so that they can expire. */
import * as Effect from "effect/Effect"
import * as Schema from "effect/Schema"
import type { Caller, ServiceParameters } from "../../domain/caller.ts"
import { decoder } from "../../domain/protocol/decode.ts"
import { type A2AError, Forbidden, invalidField } from "../../domain/protocol/errors.ts"
import type { Gateway } from "../gateway/gateway.ts"
import type { Carrier } from "./protocol.ts"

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

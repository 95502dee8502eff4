import * as Effect from "effect/Effect"
import * as HttpIncomingMessage from "effect/http/HttpIncomingMessage"
import type { HttpServerRequest } from "effect/http/HttpServerRequest"
import * as ByteSize from "effect/ByteSize"
import { type A2AError, InvalidRequest, RequestTooLarge } from "../../domain/errors.ts"
import type { Limits } from "../../domain/limits.ts"

export const bodyReader = ({ requestBytes }: Limits) => {
  const tooLarge = () => new RequestTooLarge({ message: `The request is larger than ${requestBytes} bytes` })
  const limit = ByteSize.bytes(requestBytes)
  return (request: HttpServerRequest): Effect.Effect<string, A2AError> =>
    Number(request.headers["content-length"]) > requestBytes
      ? Effect.fail(tooLarge())
      : request.text.pipe(
          Effect.provideService(HttpIncomingMessage.MaxBodySize, limit),
          Effect.mapError(({ reason }) =>
            reason._tag === "RequestParseError" && reason.reason === "BodyTooLarge"
              ? tooLarge()
              : new InvalidRequest({ message: "The request's body could not be read" })
          )
        )
}

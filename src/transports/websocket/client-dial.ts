/** Opening a client's connection and signing in on it. */
import * as Effect from "effect/Effect"
import { type CallError, type Endpoint, TransportError } from "../../ports/client-transport.ts"
import { Channel, type Outgoing } from "./client-channel.ts"
import { type Carrier, credentialIn } from "./credentials.ts"
import { control, subprotocol } from "./protocol.ts"

export interface Credentials {
  readonly headers: Record<string, string>
  readonly query: Readonly<Record<string, string>> | undefined
}

export const ask = (channel: Channel, request: Outgoing) =>
  Effect.callback<unknown, CallError>((resume) => {
    const id = channel.newId()
    const settle = (outcome: Effect.Effect<unknown, CallError>) => {
      channel.release(id)
      resume(outcome)
    }
    channel.request(id, request, {
      result: (result) => settle(Effect.succeed(result)),
      end: (error) => settle(error ? Effect.fail(error) : Effect.undefined)
    })
    return Effect.sync(() => channel.release(id))
  })

export const dial = (
  { url, version, maxResponseBytes }: Endpoint,
  carriers: ReadonlyArray<Carrier>,
  { headers, query }: Credentials
): Effect.Effect<Channel, CallError> => {
  const unreachable = (why: string, cause?: unknown) =>
    new TransportError({ reason: "unreachable", message: `Cannot open a WebSocket to ${url}: ${why}`, cause })

  const open = (init: ConstructorParameters<typeof WebSocket>[1]) =>
    Effect.try({
      try: () => {
        const target = new URL(url)
        for (const [name, value] of Object.entries({ ...query, "A2A-Version": version })) {
          target.searchParams.set(name, value)
        }
        return new WebSocket(target, init)
      },
      catch: (cause) => unreachable("the URL or a header is not usable here", cause)
    }).pipe(
      Effect.flatMap((socket) =>
        Effect.callback<Channel, CallError>((resume) => {
          socket.addEventListener("open", () => resume(Effect.succeed(new Channel(socket, maxResponseBytes))))
          socket.addEventListener("error", () =>
            resume(Effect.fail(unreachable("nothing listens there, or it refused the handshake")))
          )
          return Effect.sync(() => socket.close())
        })
      )
    )

  const credentials = Object.fromEntries(
    carriers.flatMap((carrier) => {
      const credential = credentialIn(headers, carrier)
      return credential === undefined ? [] : [[carrier.scheme, credential]]
    })
  )
  const inBand = Effect.tap(open(subprotocol), (channel) =>
    Effect.onError(ask(channel, { method: control.authenticate, params: { credentials } }), () =>
      Effect.sync(() => channel.close())
    )
  )

  // A browser cannot set headers, and no platform's WebSocket tells why a handshake was refused.
  // Signing in on the open connection serves the first and explains the second.
  const connect =
    Object.keys(headers).length === 0
      ? open(subprotocol)
      : Effect.catch(open({ protocols: subprotocol, headers }), (error) =>
          Object.keys(credentials).length > 0 ? inBand : Effect.fail(error)
        )
  return Effect.timeoutOrElse(connect, {
    duration: "10 seconds",
    orElse: () => Effect.fail(unreachable("no answer within 10 seconds"))
  })
}

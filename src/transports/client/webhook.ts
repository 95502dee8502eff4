/** The receiving end of push notifications, for any server framework. */
import * as Base64 from "effect/encoding/Base64"
import * as Result from "effect/Result"
import type { StreamResponse } from "../../domain/protocol/index.ts"
import { generationHeader, tokenHeaders } from "../../domain/push/config.ts"
import { jsonOf } from "../http/client/errors.ts"
import * as V03 from "../v03/index.ts"
import { readResult } from "./normalize/result.ts"

/** Which token a receiver expects, and what it does with each event. */
export interface WebhookOptions {
  /** The `token` of the push configuration, or its Bearer credentials. */
  readonly token: string
  /** Gets a 1.0 event, whichever version was sent. If it throws, the answer is 500 and the agent sends again. */
  readonly onEvent: (event: StreamResponse) => unknown
  /** Told what `onEvent` threw. `console.error` unless given. */
  readonly onError?: ((error: unknown) => void) | undefined
}

/** Node's request headers, by lower-case name. */
type HeaderRecord = Readonly<Record<string, string | ReadonlyArray<string> | undefined>>

/** The receiving end of push notifications, to mount in any server. */
export interface WebhookReceiver {
  /** Gives the status to answer with. */
  readonly receive: (headers: HeaderRecord, body: string) => Promise<number>
  /** The same as a fetch-style handler. */
  readonly fetch: (request: Request) => Promise<Response>
}

const remembered = 10_000

const digestOf = async (text: string) =>
  Base64.encode(new Uint8Array(await crypto.subtle.digest("SHA-256", new TextEncoder().encode(text))))

const taskIdOf = ({ task, message, statusUpdate, artifactUpdate }: StreamResponse) =>
  task?.id ?? (statusUpdate ?? artifactUpdate ?? message)?.taskId

/** Makes a receiver that checks each notification's token, and decodes its event. */
export const webhookReceiver = ({
  token,
  onEvent,
  onError = console.error
}: WebhookOptions): WebhookReceiver => {
  if (!token) throw new TypeError("A webhook receiver needs a token")
  const expected = digestOf(token)
  const latest = new Map<string, { readonly mark: string; readonly handled: Promise<boolean> }>()

  // Comparing digests takes a time that says nothing about the token.
  const isAuthentic = async (header: (name: string) => string | undefined) => {
    const bearer = /^bearer +(.+)/i.exec(header("authorization") ?? "")?.[1]
    const shown = [...tokenHeaders.map(header), bearer].filter((one) => one !== undefined)
    return (await Promise.all(shown.map(digestOf))).includes(await expected)
  }

  const handle = (event: StreamResponse) =>
    Promise.resolve(event)
      .then(onEvent)
      .then(
        () => true,
        (error: unknown) => {
          onError(error)
          return false
        }
      )

  /** A repeat that comes while the first is being handled shares its outcome. */
  const handleOnce = async (key: string, mark: string, event: StreamResponse) => {
    const known = latest.get(key)
    if (known?.mark === mark) return known.handled
    const entry = { mark, handled: handle(event) }
    latest.delete(key)
    latest.set(key, entry)
    if (latest.size > remembered) latest.delete(latest.keys().next().value ?? key)
    const succeeded = await entry.handled
    if (!succeeded && latest.get(key) === entry) latest.delete(key)
    return succeeded
  }

  const statusFor = async (
    header: (name: string) => string | undefined,
    body: () => Promise<string> | string
  ) => {
    if (!(await isAuthentic(header))) return 401
    const text = await body()
    const json = jsonOf(text)
    const decoded = readResult("SubscribeToTask", V03.notificationDialect(json), json)
    if (Result.isFailure(decoded)) return 400
    const event = decoded.success
    const generation = header(generationHeader)
    // Without a generation, a repeat is the same body twice in a row. Two appended chunks may well be alike.
    const succeeded =
      generation === undefined && event.artifactUpdate?.append
        ? await handle(event)
        : await handleOnce(`${generation}:${taskIdOf(event)}`, generation ?? (await digestOf(text)), event)
    return succeeded ? 204 : 500
  }

  return {
    receive: (headers, body) =>
      statusFor(
        (name) => headers[name]?.toString(),
        () => body
      ),
    fetch: async (request) => {
      const status = await statusFor(
        (name) => request.headers.get(name) ?? undefined,
        () => request.text()
      )
      return new Response(null, { status })
    }
  }
}

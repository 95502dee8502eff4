/** JSON-RPC 2.0's framing, as HTTP and WebSocket both carry it. */
import * as Predicate from "effect/Predicate"
import * as Result from "effect/Result"
import { type A2AError, InvalidRequest } from "../../domain/protocol/errors.ts"
import { parseJson } from "../gateway/bounds.ts"
import { detailsOf, errorCodes } from "../gateway/errors.ts"

export type RpcId = string | number | bigint | null

export interface RpcRequest {
  readonly id: RpcId
  readonly method: string
  readonly params: unknown
  /** The whole object, for members that a binding adds. */
  readonly envelope: Readonly<Record<string, unknown>>
}

export interface RpcFault {
  readonly id: RpcId
  readonly error: A2AError
}

/** Some clients use 64-bit ids, which parsing rounds. The answer has to carry the very digits. */
const exactId = (id: string | number | null, text: string): RpcId => {
  if (typeof id !== "number" || Number.isSafeInteger(id)) return id
  for (const [, digits = ""] of text.matchAll(/"id"\s*:\s*(-?\d{16,20})\s*[,}]/g)) {
    if (Number(digits) === id) return BigInt(digits)
  }
  return id
}

export const writeId = (id: RpcId) => (typeof id === "bigint" ? String(id) : JSON.stringify(id))

export const readRequest = (text: string): Result.Result<RpcRequest, RpcFault> => {
  const parsed = parseJson(text)
  if (Result.isFailure(parsed)) return Result.fail({ id: null, error: parsed.failure })
  const invalid = (id: RpcId, message: string) => Result.fail({ id, error: new InvalidRequest({ message }) })
  const envelope = parsed.success
  if (!Predicate.isObject(envelope)) return invalid(null, "Expected one JSON-RPC request object")
  const { jsonrpc, id: parsedId = null, method, params } = envelope
  if (parsedId !== null && typeof parsedId !== "string" && typeof parsedId !== "number")
    return invalid(null, "id: Expected a string or a number")
  const id = exactId(parsedId, text)
  if (jsonrpc !== "2.0") return invalid(id, 'jsonrpc: Expected "2.0"')
  if (typeof method !== "string") return invalid(id, "method: Expected a string")
  return Result.succeed({ id, method, params, envelope })
}

/** Wraps results that are JSON text already, so that a shared frame is not serialised again. */
export const resultWriter = (id: RpcId) => {
  const head = `{"jsonrpc":"2.0","id":${writeId(id)},"result":`
  return (json: string) => `${head}${json}}`
}

export const writeError = (id: RpcId, error: A2AError, data: ReadonlyArray<unknown> = detailsOf(error)) => {
  const body = JSON.stringify({ code: errorCodes[error._tag].jsonRpc, message: error.message, data })
  return `{"jsonrpc":"2.0","id":${writeId(id)},"error":${body}}`
}

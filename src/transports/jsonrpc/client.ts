/** The client's side of JSON-RPC over HTTP (A2A 1.0 §9). */
import * as Predicate from "effect/Predicate"
import * as Result from "effect/Result"
import { UnsupportedOperation } from "../../domain/protocol/errors.ts"
import { isStreaming } from "../../domain/protocol/operations.ts"
import type { Endpoint } from "../../ports/client-transport.ts"
import { withoutSecrets } from "../../support/text.ts"
import type { WireError } from "../gateway/errors.ts"
import { bindingNames } from "../gateway/operations.ts"
import { type Framing, httpBinding } from "../http/client/client.ts"
import { badResponse } from "../http/client/errors.ts"
import type { HttpSender } from "../http/client/sender.ts"
import * as V03 from "../v03/index.ts"

/** The error in a JSON-RPC response, if it holds one. */
export const rpcErrorIn = (response: unknown): WireError | undefined => {
  const error = Predicate.isObject(response) && response.error
  if (typeof error === "string" && error !== "" && Predicate.hasProperty(response, "jsonrpc"))
    return { message: error }
  if (!Predicate.isObject(error)) return undefined
  const code = Number(error.code)
  if (Number.isNaN(code) && !Predicate.hasProperty(response, "jsonrpc")) return undefined
  const message = typeof error.message === "string" ? error.message : `JSON-RPC error ${code}`
  return { message, jsonRpc: code, details: error.data }
}

const framing = ({ url, version }: Endpoint): Framing => {
  const dialect = version === "0.3" ? V03.jsonRpc : V03.untranslated
  let calls = 0
  return (operation, request) => {
    const method = version === "0.3" ? V03.methods[operation] : operation
    if (method === undefined) {
      return Result.fail(new UnsupportedOperation({ message: `A2A 0.3 has no ${operation} on JSON-RPC` }))
    }
    const id = ++calls
    return Result.succeed({
      method: "POST",
      url,
      body: JSON.stringify({ jsonrpc: "2.0", id, method, params: dialect.writeRequest(operation, request) }),
      errorIn: rpcErrorIn,
      dialect,
      resultIn: (response) => {
        if (!Predicate.isObject(response) || !("jsonrpc" in response || "result" in response)) {
          // Some streams carry their events bare, or keep-alives between them.
          return isStreaming(operation)
            ? Result.succeed(response)
            : Result.fail(badResponse(`${withoutSecrets(url)} sent JSON that is not a JSON-RPC response`))
        }
        // HTTP pairs a response with its request, so only the id of another request is a fault.
        const answered = response.id ?? id
        if (answered !== id && answered !== String(id)) {
          const other = JSON.stringify(answered).slice(0, 50)
          return Result.fail(
            badResponse(`${withoutSecrets(url)} answered request id ${id} with the id ${other}`)
          )
        }
        return Result.succeed(response.result ?? {})
      }
    })
  }
}

export const jsonRpcBinding = (sender: HttpSender) => httpBinding(bindingNames.jsonrpc, sender, framing)

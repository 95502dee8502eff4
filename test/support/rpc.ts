/** JSON-RPC by hand, for tests that look at the wire. */
import { randomUUID } from "node:crypto"

export const message = (text, details = {}) => ({
  messageId: randomUUID(),
  role: "ROLE_USER",
  parts: [{ text }],
  ...details
})

export const post = (url, method, params, { headers = {}, signal } = {}) =>
  fetch(url, {
    method: "POST",
    headers: { "content-type": "application/json", "a2a-version": "1.0", ...headers },
    body: JSON.stringify({ jsonrpc: "2.0", id: 1, method, params }),
    signal
  })

/** The whole response: `{ result }` or `{ error }`. */
export const rpc = async (url, method, params, options = {}) =>
  (await post(url, method, params, options)).json()

export const result = async (url, method, params, options = {}) => {
  const { result, error } = await rpc(url, method, params, options)
  if (error) throw new Error(`${method} failed with ${error.code}: ${error.message}`)
  return result
}

/** A response's server-sent events, as `{ id, data }`. Leaving the loop drops the connection. */
export async function* events(response) {
  let buffer = ""
  for await (const text of response.body.pipeThrough(new TextDecoderStream())) {
    const blocks = (buffer + text).split("\n\n")
    buffer = blocks.pop()
    for (const block of blocks) {
      yield { id: Number(/^id: (.*)$/m.exec(block)?.[1]), data: JSON.parse(/^data: (.*)$/ms.exec(block)[1]) }
    }
  }
}

export const answerOf = (task) => task.artifacts?.[0].parts.map(({ text }) => text).join("")

/** What the demo agent's `chunks N` and `steps N` write. */
export const pieces = (prefix, count) =>
  Array.from({ length: count }, (_, index) => `${prefix}-${index} `).join("")

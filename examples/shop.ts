/** The services that refund.ts calls. Run this file for a stand-in that prints what it is sent, and settles payments. */
import { createServer } from "node:http"
import { json } from "node:stream/consumers"

const shopUrl = new URL(process.env.SHOP_URL ?? "http://127.0.0.1:4200")

/** The shop does what it is asked once for each key. */
export const post = async (path: string, key: string, body: object) => {
  const headers = { "content-type": "application/json", "idempotency-key": key }
  const response = await fetch(new URL(path, shopUrl), {
    method: "POST",
    headers,
    body: JSON.stringify(body)
  })
  if (!response.ok) throw new Error(`The shop answered ${response.status} to ${path}`)
}

/** As a provider does, it calls again until it is heard. */
const settle = async (url: string, key: string) => {
  const response = await fetch(url, {
    method: "POST",
    headers: { "idempotency-key": key },
    body: "paid"
  }).catch(() => {})
  if (!response || response.status >= 500) setTimeout(() => void settle(url, key), 2000)
}

if (process.argv[1] === import.meta.filename) {
  const done = new Set<string>()
  const take = (path: string, key: string, body: unknown) => {
    if (done.has(key)) return
    done.add(key)
    console.log(path, body)
    if (body instanceof Object && "notify" in body) void settle(String(body.notify), key)
  }
  createServer((request, response) => {
    json(request)
      .then((body) => take(String(request.url), String(request.headers["idempotency-key"]), body))
      .catch(() => (response.statusCode = 400))
      .finally(() => response.end())
  }).listen(Number(shopUrl.port), shopUrl.hostname, () => console.log(`The shop is open at ${shopUrl.href}`))
}

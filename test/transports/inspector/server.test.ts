import { once } from "node:events"
import { request } from "node:http"
import { expect, it } from "vitest"
import { filePart } from "../../../src/index.ts"
import { message } from "../../support/rpc.ts"
import { inspected } from "./support.ts"

/** Unlike `fetch`, this sends the path and the Host as they are given. */
const statusOf = async (url, options) => {
  const [response] = await once(request(url, options).end(), "response")
  return response.resume().statusCode
}

it("serves nothing without its own token", async () => {
  const [{ url }, other] = [await inspected(), await inspected()]
  const { pathname, hostname } = new URL(url)
  expect(hostname).toBe("127.0.0.1")
  const nearly = `${pathname.slice(0, -2)}/`
  for (const root of ["/", "//", nearly, new URL(other.url).pathname]) {
    for (const path of ["", "main", "api/tasks"]) expect(await statusOf(url, { path: root + path })).toBe(403)
  }
  for (const path of ["", "main", "api/tasks"]) expect(await statusOf(url + path)).toBe(200)
})

it("refuses a foreign Host, a write, and any file but the page's", async () => {
  const { url } = await inspected()
  expect(await statusOf(url, { headers: { host: "rebound.example" } })).toBe(403)
  expect(await statusOf(url, { headers: { host: "localhost:8080" } })).toBe(200)
  expect(await statusOf(`${url}api/tasks`, { method: "POST" })).toBe(405)
  for (const name of ["../server.ts", "%2e%2e/server.ts", "tsconfig.json", "constructor"]) {
    expect(await statusOf(url, { path: new URL(url).pathname + name })).toBe(404)
  }
})

it("keeps its address out of Referer, and other origins out of the page", async () => {
  const { headers } = await fetch((await inspected()).url)
  expect(headers.get("referrer-policy")).toBe("no-referrer")
  expect(headers.get("content-security-policy")).toMatch(/^default-src 'none'; script-src 'self';/)
  expect(headers.get("content-security-policy")).not.toMatch(/unsafe|\*|data:|http/)
})

it("names what is wrong with a query", async () => {
  const { get, send } = await inspected()
  const taskId = await send("hello")
  for (const [path, query, status, cause] of [
    ["report", {}, 400, "taskId"],
    ["report", { taskId, version: "1.5" }, 400, "version"],
    ["report", { taskId, generation: "0" }, 400, "generation"],
    ["tasks", { search: "\0" }, 400, "NUL"],
    ["report", { taskId: "gone" }, 404, "There is no task gone"],
    ["audit", { taskId: "gone" }, 404, "There is no task gone"],
    ["file", { taskId, number: "0" }, 404, "no such file"]
  ]) {
    const response = await get(path, query)
    expect([response.status, await response.text()]).toEqual([status, expect.stringContaining(cause)])
  }
})

it("gives a file's bytes as a download, under no type that could run", async () => {
  const { get, send } = await inspected()
  const types = ["image/png", "image/svg+xml", "text/html", "image/png\r\nset-cookie: a=b"]
  const parts = types.map((mediaType, index) => filePart(Uint8Array.of(255, index), { mediaType }))
  const taskId = await send({ message: message("", { parts }) })
  for (const number of types.keys()) {
    const response = await get("file", { taskId, number })
    expect(await response.bytes()).toEqual(Uint8Array.of(255, number))
    expect(Object.fromEntries(response.headers)).toMatchObject({
      "content-type": number === 0 ? "image/png" : "application/octet-stream",
      "content-disposition": "attachment",
      "x-content-type-options": "nosniff"
    })
  }
})

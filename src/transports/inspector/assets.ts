/** The page's own files. Nothing comes from anywhere else. */
import { readdir, readFile } from "node:fs/promises"
import * as Module from "node:module"
import { extname } from "node:path"
import { pathToFileURL } from "node:url"
import type { Reply } from "./reply.ts"

const scripts = new URL("page/", import.meta.url)
/** The build emits scripts only, so the built package reads the rest from its published source. */
const source = new URL(
  "src/transports/inspector/page/",
  pathToFileURL(Module.findPackageJSON(import.meta.url) ?? "")
)
/** `.js` in the built package, `.ts` in a checkout. */
const scriptExtension = extname(import.meta.url)

const types: Record<string, string> = { ".html": "text/html", ".css": "text/css", ".svg": "image/svg+xml" }

const load = async (name: string, folder: URL, type: string): Promise<[string, Reply]> => {
  const text = await readFile(new URL(name, folder), "utf8")
  const body = name.endsWith(".ts") ? Module.stripTypeScriptTypes(text) : text
  // The document names its script without an extension.
  const path = name === "index.html" ? "" : name === `main${scriptExtension}` ? "main" : name
  return [path, { status: 200, type: `${type}; charset=utf-8`, body }]
}

/** By path. A request only ever looks one up, so it cannot name another file. */
export const loadAssets = async (): Promise<ReadonlyMap<string, Reply>> => {
  const fixed = (await readdir(source)).flatMap((name) => {
    const type = types[extname(name)]
    return type ? [load(name, source, type)] : []
  })
  const code = (await readdir(scripts))
    .filter((name) => name.endsWith(scriptExtension) && !name.endsWith(".d.ts"))
    .map((name) => load(name, scripts, "text/javascript"))
  return new Map(await Promise.all([...fixed, ...code]))
}

/** Saves artifacts as files. The agent suggests their names, but can neither leave the folder nor replace a file. */
import { mkdir, writeFile } from "node:fs/promises"
import { join, parse } from "node:path"
import * as Effect from "effect/Effect"
import { getExtension } from "effect/http/Mime"
import * as Option from "effect/Option"
import * as Predicate from "effect/Predicate"
import type { Part, SendMessageResponse } from "../../domain/protocol/index.ts"
import { errorMessage } from "../../support/text.ts"
import { CommandFailure } from "../shared/output.ts"
import { remark } from "./terminal.ts"

/** A safe file name: not hidden, not like a flag, not a Windows device, and short enough for any file system. */
const safeName = (suggested: string) => {
  const plain = suggested
    .slice(Math.max(suggested.lastIndexOf("/"), suggested.lastIndexOf("\\")) + 1)
    .replace(/[^\p{L}\p{M}\p{N}._+ -]/gu, "_")
    .replace(/^[. -]+/, "")
    .replace(/^(con|prn|aux|nul|com\d|lpt\d)(?=\.|$)/i, "_$1")
  const { name, ext } = parse(plain)
  return { name: name.slice(0, 60).toWellFormed() || "artifact", ext: ext.slice(0, 16) }
}

const extensionOf = ({ text, raw, mediaType = "" }: Part) =>
  Option.getOrElse(getExtension(mediaType), () =>
    text !== undefined ? "txt" : raw !== undefined ? "bin" : "json"
  )

/** Text and bytes that follow each other under one name are chunks of one file. A link is not followed. */
const filesOf = (title: string, parts: ReadonlyArray<Part>) => {
  const files: Array<{
    readonly suggested: string
    readonly chunks: Array<Buffer>
    readonly isWhole: boolean
  }> = []
  let previous: Part | undefined
  for (const part of parts) {
    const { text, raw, data, url, filename, mediaType } = part
    if (url !== undefined || text === "") continue
    const isWhole = data !== undefined
    const bytes =
      raw === undefined
        ? Buffer.from(text ?? `${JSON.stringify(data, null, 2)}\n`)
        : Buffer.from(raw, "base64")
    const suggested = filename ?? `${title}.${extensionOf(part)}`
    const last = files.at(-1)
    const isUnlabelled =
      filename === undefined &&
      mediaType === undefined &&
      (raw === undefined) === (previous?.raw === undefined)
    if (last && !last.isWhole && !isWhole && (last.suggested === suggested || isUnlabelled))
      last.chunks.push(bytes)
    else files.push({ suggested, chunks: [bytes], isWhole })
    previous = part
  }
  return files
}

const create = async (folder: string, suggested: string, bytes: Buffer) => {
  const { name, ext } = safeName(suggested)
  for (let copy = 1; ; copy++) {
    const path = join(folder, `${name}${copy > 1 ? `-${copy}` : ""}${ext}`)
    try {
      await writeFile(path, bytes, { flag: "wx" })
      return path
    } catch (error) {
      if (!Predicate.hasProperty(error, "code") || error.code !== "EEXIST") throw error
    }
  }
}

export const saveAll = (folder: string, { task, message }: SendMessageResponse) =>
  Effect.tryPromise({
    try: async () => {
      await mkdir(folder, { recursive: true })
      const files = message
        ? filesOf("reply", message.parts)
        : (task?.artifacts ?? []).flatMap(({ name, artifactId, parts }) => filesOf(name ?? artifactId, parts))
      for (const { suggested, chunks } of files)
        remark(`Saved ${await create(folder, suggested, Buffer.concat(chunks))}`)
    },
    catch: (cause) =>
      new CommandFailure({
        message: `Cannot save in ${folder}: ${errorMessage(cause)}`
      })
  })

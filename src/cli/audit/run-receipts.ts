/** What `keygen`, `receipt` and `verify` do. */
import { generateKeyPairSync } from "node:crypto"
import { existsSync } from "node:fs"
import * as Effect from "effect/Effect"
import * as Stream from "effect/Stream"
import { issueReceipt, verifyReceipt } from "../../application/audit/receipts.ts"
import { readSigningKeys, readText } from "../shared/key-files.ts"
import { readLines, writeNew } from "./files.ts"
import { CommandFailure, print } from "../shared/output.ts"
import { type StoreInput, withStore } from "../shared/store.ts"

export const runKeygen = Effect.fnUntraced(function* ({ file }: { readonly file: string }) {
  const publicFile = `${file}.pub`
  const taken = [file, publicFile].find((path) => existsSync(path))
  if (taken) return yield* new CommandFailure({ message: `${taken} exists already` })
  const { privateKey, publicKey } = generateKeyPairSync("ed25519", {
    privateKeyEncoding: { format: "pem", type: "pkcs8" },
    publicKeyEncoding: { format: "pem", type: "spki" }
  })
  yield* writeNew(file, Stream.succeed(privateKey))
  yield* writeNew(publicFile, Stream.succeed(publicKey), 0o644)
  yield* print([`Private key: ${file}`, `Public key:  ${publicFile}`])
})

export const runReceipt = Effect.fnUntraced(function* (
  input: StoreInput & { readonly task: string; readonly signingKey: string }
) {
  const [key = ""] = yield* readSigningKeys(input.signingKey)
  yield* print([yield* issueReceipt(input.task, key).pipe(withStore(input, "read"))])
})

export const runVerify = Effect.fnUntraced(function* (input: {
  readonly file: string
  readonly receipt: string
  readonly publicKey: string
  readonly json: boolean
}) {
  const token = (yield* readText(input.receipt)).replace(/\s/g, "")
  const receipt = yield* verifyReceipt(
    token,
    yield* readSigningKeys(input.publicKey),
    yield* readLines(input.file)
  )
  const { taskId, state, version, iat } = receipt
  const signedAt = new Date(iat * 1000).toJSON()
  yield* print([
    input.json
      ? JSON.stringify(receipt)
      : `Verified: task ${taskId} ended as ${state} after ${version} events, as signed at ${signedAt}`
  ])
}, Effect.scoped)

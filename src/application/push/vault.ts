/** Webhook credentials as the text that is stored: JSON, or with a key AES-256-GCM over that. */
import { createCipheriv, createDecipheriv, hkdfSync, randomBytes } from "node:crypto"
import * as Option from "effect/Option"
import * as Result from "effect/Result"
import * as Schema from "effect/Schema"
import { AuthenticationInfo } from "../../domain/protocol/index.ts"
import type { PushRegistration } from "../../domain/push/webhook.ts"
import { PushError } from "../../ports/push-sender.ts"

const Credentials = Schema.Struct({
  token: Schema.optionalKey(Schema.String),
  authentication: Schema.optionalKey(AuthenticationInfo)
})
export type Credentials = typeof Credentials.Type

const parse = Schema.decodeUnknownOption(Schema.fromJsonString(Credentials))

type Target = Pick<PushRegistration, "taskId" | "id" | "url">

export const shortestKey = 32

const algorithm = "aes-256-gcm"
const marker = `${algorithm}:`
const nonceBytes = 12
const authTagLength = 16

export const isEncrypted = (credentials: string) => credentials.startsWith(marker)

/** Authenticated with the credentials, so that editing a row cannot send them elsewhere. */
const boundTo = ({ taskId, id, url }: Target) => Buffer.from(JSON.stringify([taskId, id, url]))

/** `aes-256-gcm:SEALED`, and then ` TASK` where they were sealed for the task that this one retries. */
const partsOf = (credentials: string) => credentials.slice(marker.length).split(" ")

/** A webhook's credentials as its task's retry stores them. That needs no key, which an operator may not have. */
export const carriedCredentials = ({ taskId, credentials }: PushRegistration) =>
  credentials !== null && isEncrypted(credentials) && partsOf(credentials).length === 1
    ? `${credentials} ${taskId}`
    : credentials

const encrypt = (key: Uint8Array, target: Target, text: string) => {
  const nonce = randomBytes(nonceBytes)
  const cipher = createCipheriv(algorithm, key, nonce).setAAD(boundTo(target))
  const sealed = Buffer.concat([nonce, cipher.update(text), cipher.final(), cipher.getAuthTag()])
  return marker + sealed.toString("base64url")
}

const decrypt = Option.liftThrowable((key: Uint8Array, target: Target, text: string) => {
  const [encoded = "", taskId = target.taskId] = partsOf(text)
  const sealed = Buffer.from(encoded, "base64url")
  const decipher = createDecipheriv(algorithm, key, sealed.subarray(0, nonceBytes), { authTagLength })
    .setAAD(boundTo({ ...target, taskId }))
    .setAuthTag(sealed.subarray(-authTagLength))
  return Buffer.concat([
    decipher.update(sealed.subarray(nonceBytes, -authTagLength)),
    decipher.final()
  ]).toString()
})

const unreadable = () => new PushError({ message: "No configured push key opens the webhook's credentials" })

export interface Vault {
  /** The text to store, or `null` if there are no credentials. */
  readonly seal: (target: Target, credentials: Credentials) => string | null
  /** Fails if none of the keys decrypts them. */
  readonly open: (registration: PushRegistration) => Result.Result<Credentials, PushError>
}

export const makeVault = (secrets: ReadonlyArray<string>): Vault => {
  const keys = secrets.map((secret) => new Uint8Array(hkdfSync("sha256", secret, "", "a2a-ledger push", 32)))

  return {
    seal: (target, { token, authentication }) => {
      if (token === undefined && authentication === undefined) return null
      const text = JSON.stringify({ token, authentication })
      return keys[0] ? encrypt(keys[0], target, text) : text
    },
    open: (registration) => {
      const stored = registration.credentials ?? "{}"
      const text = isEncrypted(stored)
        ? Option.firstSomeOf(keys.map((key) => decrypt(key, registration, stored)))
        : Option.some(stored)
      return Result.fromOption(Option.flatMap(text, parse), unreadable)
    }
  }
}

/** The flags of `serve` that are about push notifications. */
import type * as Command from "effect/cli/Command"
import * as Flag from "effect/cli/Flag"
import * as Effect from "effect/Effect"
import { shortestKey } from "../../application/push/vault.ts"
import type { PushOptions } from "../../wiring/engine.ts"
import { duration, maybe, text, toggle } from "../shared/flags.ts"
import { misused } from "../shared/output.ts"

export const pushFlags = {
  allowPrivateWebhooks: toggle("allow-private-webhooks", "Let webhooks be at loopback and private addresses"),
  pushKey: maybe(
    Flag.map(
      text("push-key", "Encrypts webhooks' credentials; after commas, older keys to decrypt with"),
      (keys) => keys.split(",").map((key) => key.trim())
    )
  ),
  pushRetry: maybe(duration("push-retry", "How long a notification is retried (1d)")),
  pushTimeout: maybe(duration("push-timeout", "How long a webhook has to answer (15s)", 1))
}

// The keys are checked here, since a flag's own refusal repeats the value.
export const pushOptionsOf = (input: Command.Command.Config.Infer<typeof pushFlags>) =>
  input.pushKey?.some((key) => key.length < shortestKey)
    ? misused(`A --push-key needs at least ${shortestKey} characters: try openssl rand -base64 32`)
    : Effect.succeed<PushOptions>({
        allowPrivate: input.allowPrivateWebhooks || undefined,
        keys: input.pushKey,
        retryFor: input.pushRetry,
        timeout: input.pushTimeout
      })

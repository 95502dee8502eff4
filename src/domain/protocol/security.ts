/** The security schemes that a card can declare (A2A 1.0 §4.5). */
import * as Schema from "effect/Schema"
import {
  lenient,
  type MessageOf,
  optionalBoolean,
  optionalString,
  protoMessage,
  protoOneOf
} from "./protojson.ts"

const description = optionalString
const refreshUrl = optionalString
const scopes = Schema.Record(Schema.String, Schema.String)
const noScopes = { defaults: { scopes: {} } }

/** How to get an OAuth 2 token. Exactly one flow is set. */
export const OAuthFlows = protoOneOf({
  authorizationCode: Schema.optionalKey(
    protoMessage(
      {
        authorizationUrl: Schema.String,
        tokenUrl: Schema.String,
        refreshUrl,
        scopes,
        pkceRequired: optionalBoolean
      },
      noScopes
    )
  ),
  clientCredentials: Schema.optionalKey(
    protoMessage({ tokenUrl: Schema.String, refreshUrl, scopes }, noScopes)
  ),
  implicit: Schema.optionalKey(
    protoMessage({ authorizationUrl: optionalString, refreshUrl, scopes: Schema.optionalKey(scopes) })
  ),
  password: Schema.optionalKey(
    protoMessage({ tokenUrl: optionalString, refreshUrl, scopes: Schema.optionalKey(scopes) })
  ),
  deviceCode: Schema.optionalKey(
    protoMessage(
      { deviceAuthorizationUrl: Schema.String, tokenUrl: Schema.String, refreshUrl, scopes },
      noScopes
    )
  )
})
export type OAuthFlows = typeof OAuthFlows.Type

const securitySchemeFields = {
  apiKeySecurityScheme: Schema.optionalKey(
    protoMessage({ description, location: Schema.String, name: Schema.String })
  ),
  httpAuthSecurityScheme: Schema.optionalKey(
    protoMessage({ description, scheme: Schema.String, bearerFormat: optionalString })
  ),
  oauth2SecurityScheme: Schema.optionalKey(
    protoMessage({ description, flows: OAuthFlows, oauth2MetadataUrl: optionalString })
  ),
  openIdConnectSecurityScheme: Schema.optionalKey(
    protoMessage({ description, openIdConnectUrl: Schema.String })
  ),
  mtlsSecurityScheme: Schema.optionalKey(protoMessage({ description }))
}
/** One way to sign in. Exactly one field is set. */
export type SecurityScheme = MessageOf<typeof securitySchemeFields>
export const SecurityScheme: Schema.Codec<SecurityScheme, unknown> = protoOneOf(securitySchemeFields)

// Some servers write the scopes as a bare array.
const StringList = lenient(protoMessage({ list: Schema.optionalKey(Schema.Array(Schema.String)) }), (input) =>
  input === null || Array.isArray(input) ? { list: input } : input
)

/** Schemes that must all be satisfied, by name, each with its scopes. */
export const SecurityRequirement = protoMessage(
  { schemes: Schema.Record(Schema.String, StringList) },
  { defaults: { schemes: {} } }
)
export type SecurityRequirement = typeof SecurityRequirement.Type

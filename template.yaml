AWSTemplateFormatVersion: "2010-09-09"
Description: dynask answers plain-language questions from DynamoDB through Claude.
# AWS::LanguageExtensions would shorten the table grants, but plain `sam build` crashes on its Fn::ForEach.
Transform: AWS::Serverless-2016-10-31

# `dynask check` prints those that a config needs. `sam deploy --guided` asks for all of them, in this order.
Parameters:
  Tables:
    Type: String
    Default: sample-shop
    Description: The tables to read, with commas between them. With sample-shop, the stack makes the sample's instead.
    AllowedPattern: "[A-Za-z0-9_.-]{3,255}(,[A-Za-z0-9_.-]{3,255})*"
    ConstraintDescription: must be sample-shop, or table names with commas and no spaces between them
  TableMapping:
    Type: String
    Default: ""
    Description: Real names for the tables in dynask.toml, where they differ, as in Orders=Orders-staging.
    AllowedPattern: "([A-Za-z0-9_.-]+=[A-Za-z0-9_.-]+(,[A-Za-z0-9_.-]+=[A-Za-z0-9_.-]+)*)?"
    ConstraintDescription: must be empty, or CONFIG_NAME=REAL_NAME pairs with commas between them
  TableKeyArn:
    Type: String
    Default: ""
    Description: The customer-managed KMS keys of your tables, if they have any, with commas between them.
    AllowedPattern: "(arn:aws[a-z-]*:kms:[a-z0-9-]+:[0-9]{12}:key/[A-Za-z0-9-]+(,arn:aws[a-z-]*:kms:[a-z0-9-]+:[0-9]{12}:key/[A-Za-z0-9-]+)*)?"
    ConstraintDescription: must be empty or the ARNs of keys, not of aliases
  CopyTables:
    Type: String
    Default: ""
    Description: Those of Tables that dynask.toml copies for Athena. If empty, the stack makes nothing for a copy.
    AllowedPattern: "([A-Za-z0-9_.-]{3,255}(,[A-Za-z0-9_.-]{3,255})*)?"
    ConstraintDescription: must be empty, or table names with commas and no spaces between them
  Provider:
    Type: String
    Default: anthropic
    Description: Where Claude runs. bedrock uses the function's role and needs no key.
    AllowedValues: [anthropic, bedrock]
  WorkspaceId:
    Type: String
    Default: ""
    Description: The Anthropic workspace, for a key that is not scoped to one.
  ApiKeySecretArn:
    Type: String
    Default: ""
    Description: A Secrets Manager secret that holds the Anthropic key. If empty, the stack makes one for you to fill.
    AllowedPattern: "(arn:aws[a-z-]*:secretsmanager:[a-z0-9-]+:[0-9]{12}:secret:[A-Za-z0-9/_+=.@-]+-[A-Za-z0-9]{6})?"
    ConstraintDescription: must be empty or a secret's full ARN, never the key itself
  Model:
    Type: String
    Default: claude-sonnet-5-6
    Description: On Bedrock, it must be of version 4.7 or later.
    AllowedPattern: "claude-[a-z0-9:-]+"
    ConstraintDescription: must start with claude-. A prefix such as jp. goes in BedrockProfile
  BedrockProfile:
    Type: String
    Default: global
    Description: Where Bedrock may process a request. Either global, or a geography such as us, eu or jp.
    AllowedPattern: "[a-z]+(-[a-z]+)?"
    ConstraintDescription: must be an inference profile's prefix, without its dot

  UserPoolId:
    Type: String
    Default: ""
    Description: Your Cognito pool, all of whose users may then ask. If empty, the stack makes an invitation-only one.
    AllowedPattern: "([a-z0-9-]+_[A-Za-z0-9]+)?"
    ConstraintDescription: must be empty or a pool id such as us-east-1_AbCdEf123
  UserPoolDomain:
    Type: String
    Default: ""
    Description: With UserPoolId, the host name of its sign-in pages.
    AllowedPattern: '([a-z0-9-]+(\.[a-z0-9-]+)+)?'
    ConstraintDescription: must be empty or a full host name without https://
  UserPoolProviders:
    Type: CommaDelimitedList
    Default: COGNITO
    Description: With UserPoolId, the identity providers that sign-in offers.
  UserPoolWritable:
    Type: CommaDelimitedList
    Default: locale
    Description: With UserPoolId, the attributes that the pool requires or maps from those providers.
    AllowedPattern: "[A-Za-z0-9_:-]+"
    ConstraintDescription: must name at least one attribute, since Cognito reads an empty list as all of them
  UserPoolReadable:
    Type: String
    Default: ""
    Description: With UserPoolId, the attributes that the scopes in dynask.toml name, such as custom:store_id.
    AllowedPattern: "([A-Za-z0-9_:-]+(,[A-Za-z0-9_:-]+)*)?"
    ConstraintDescription: must be empty, or attribute names with commas and no spaces between them

  Connector:
    Type: String
    Default: "off"
    Description: With on, the pool's people can use the tools from Claude's own apps.
    AllowedValues: ["off", "on"]
  ConnectorCallbacks:
    Type: CommaDelimitedList
    Default: https://claude.ai/api/mcp/auth_callback,https://claude.com/api/mcp/auth_callback
    Description: Where the connector's sign-in may return to. Each MCP client has its own address.
    AllowedPattern: "(https://|http://localhost[:/])[^ #]+"
    ConstraintDescription: must be HTTPS or localhost addresses

  Architecture:
    Type: String
    Default: arm64
    Description: Give sam build the same value.
    AllowedValues: [arm64, x86_64]
  MemorySize:
    Type: Number
    Default: 512
    Description: In MB. CPU follows memory.
    MinValue: 128
    MaxValue: 10240
  TimeoutSeconds:
    Type: String
    Default: "120"
    Description: Time for one streamed question. Buffered routes end at the gateway's 29 seconds.
    AllowedValues: ["30", "60", "120", "180", "240"]
  MaxTokens:
    Type: Number
    Default: 100000
    Description: Tokens for one question.
    MinValue: 1
  MaxReadUnits:
    Type: Number
    Default: 50000
    Description: DynamoDB read units for one question.
    MinValue: 1
  ReadUnitsPerSecond:
    Type: Number
    Default: 3000
    Description: How fast one question may read.
    MinValue: 1
  MaxScanMegabytes:
    Type: String
    Default: "10000"
    Description: What Athena may scan of the copy for one question.
    AllowedPattern: "[1-9][0-9]{1,8}"
    ConstraintDescription: must be a whole number of at least 10
  RequestsPerSecond:
    Type: Number
    Default: 0.5
    Description: The gateway's throttle on each route for questions and exports, with bursts of five.
    MinValue: 0.01
  CallsPerSecond:
    Type: Number
    Default: 2
    Description: The throttle on each route for MCP and single calls, with bursts of thirty.
    MinValue: 0.01
  ReservedConcurrency:
    Type: Number
    Default: 0
    Description: The most questions at once. 0 reserves nothing, since a new account has none to spare.
    MinValue: 0
  AlarmTokensPerHour:
    Type: Number
    Default: 2000000
    Description: More tokens than this in an hour raise an alarm.
    MinValue: 1
  AlarmTopicArn:
    Type: String
    Default: ""
    Description: An SNS topic for the alarms to notify.
    AllowedPattern: "(arn:aws[a-z-]*:sns:[a-z0-9-]+:[0-9]{12}:[A-Za-z0-9_-]+)?"
    ConstraintDescription: must be empty or a topic's ARN

Rules:
  PoolNeedsItsDomain:
    RuleCondition: !Not [!Equals [!Ref UserPoolId, ""]]
    Assertions:
      - Assert: !Not [!Equals [!Ref UserPoolDomain, ""]]
        AssertDescription: UserPoolId needs UserPoolDomain, the host name of that pool's sign-in pages.
  CopyNeedsOwnTables:
    RuleCondition: !Not [!Equals [!Ref CopyTables, ""]]
    Assertions:
      - Assert: !Not [!Equals [!Ref Tables, sample-shop]]
        AssertDescription: CopyTables needs Tables. The sample's tables are too small to copy.

Mappings:
  # Lambda's limit lies past the question's, so that the function always gets to reply.
  # CloudFormation has no arithmetic.
  Timeouts:
    "30": { Lambda: 35 }
    "60": { Lambda: 65 }
    "120": { Lambda: 125 }
    "180": { Lambda: 185 }
    "240": { Lambda: 245 }

Conditions:
  SampleShop: !Equals [!Ref Tables, sample-shop]
  OwnTables: !Not [!Condition SampleShop]
  HasTableKey: !Not [!Equals [!Ref TableKeyArn, ""]]
  Bedrock: !Equals [!Ref Provider, bedrock]
  HasSecret: !Not [!Equals [!Ref ApiKeySecretArn, ""]]
  MakeSecret: !Not [!Or [!Condition Bedrock, !Condition HasSecret]]
  MakePool: !Equals [!Ref UserPoolId, ""]
  HasReadable: !Not [!Equals [!Ref UserPoolReadable, ""]]
  HasConnector: !Equals [!Ref Connector, "on"]
  HasCopy: !Not [!Equals [!Ref CopyTables, ""]]
  Reserve: !Not [!Equals [!Ref ReservedConcurrency, "0"]]
  Notify: !Not [!Equals [!Ref AlarmTopicArn, ""]]

Resources:
  # layer/Makefile checks dynask.toml and packs it. SAM copies only ProjectRootDirectory before it runs that, and
  # `sam build --cached` watches ContentUri, which must therefore hold the config.
  Config:
    Type: AWS::Serverless::LayerVersion
    Metadata:
      BuildMethod: makefile
      ProjectRootDirectory: layer
      WorkingDirectory: .
    Properties:
      LayerName: !Sub ${AWS::StackName}-config
      ContentUri: .
      RetentionPolicy: Delete

  Function:
    Type: AWS::Serverless::Function
    Metadata:
      BuildMethod: rust-cargolambda
      BuildProperties:
        Binary: dynask
    Properties:
      CodeUri: .
      Handler: bootstrap
      Runtime: provided.al2023
      Architectures: [!Ref Architecture]
      Layers: [!Ref Config]
      MemorySize: !Ref MemorySize
      Timeout: !FindInMap [Timeouts, !Ref TimeoutSeconds, Lambda]
      ReservedConcurrentExecutions: !If [Reserve, !Ref ReservedConcurrency, !Ref AWS::NoValue]
      Role: !GetAtt Role.Arn
      LoggingConfig:
        LogGroup: !Ref Logs
        LogFormat: JSON
        # A higher level would drop the line that carries each question's metrics.
        ApplicationLogLevel: INFO
      Environment:
        Variables:
          DYNASK_CONFIG: /opt/dynask.toml
          DYNASK_PROVIDER: !Ref Provider
          DYNASK_MODEL: !If [Bedrock, !Sub "${BedrockProfile}.anthropic.${Model}", !Ref Model]
          ANTHROPIC_WORKSPACE_ID: !Ref WorkspaceId
          DYNASK_API_KEY_SECRET: !If [Bedrock, "", !If [HasSecret, !Ref ApiKeySecretArn, !Ref ApiKeySecret]]
          DYNASK_TABLES: !If
            - SampleShop
            - !Sub Orders=${SampleOrders},Customers=${SampleCustomers},Products=${SampleProducts}
            - !Ref TableMapping
          DYNASK_TIMEOUT_SECONDS: !Ref TimeoutSeconds
          DYNASK_MAX_MEGABYTES: !Ref MemorySize
          DYNASK_MAX_TOKENS: !Ref MaxTokens
          DYNASK_MAX_READ_UNITS: !Ref MaxReadUnits
          DYNASK_READ_UNITS_PER_SECOND: !Ref ReadUnitsPerSecond
          DYNASK_COPY: !If [HasCopy, !Ref CopyBucket, !Ref AWS::NoValue]
          DYNASK_MAX_SCAN_MEGABYTES: !If [HasCopy, !Ref MaxScanMegabytes, !Ref AWS::NoValue]
      # The function streams or buffers by route, so each mode here must match it. SAM needs the literal
      # RESPONSE_STREAM and silently buffers on anything else. The gateway's limit on a stream is set past the
      # longest TimeoutSeconds, since it would otherwise be 29 seconds.
      Events:
        Ask:
          Type: Api
          Properties:
            RestApiId: !Ref Api
            Method: post
            Path: /ask
        AskStream:
          Type: Api
          Properties:
            RestApiId: !Ref Api
            Method: post
            Path: /ask/stream
            ResponseTransferMode: RESPONSE_STREAM
            TimeoutInMillis: 250000
        Export:
          Type: Api
          Properties:
            RestApiId: !Ref Api
            Method: post
            Path: /export
            ResponseTransferMode: RESPONSE_STREAM
            TimeoutInMillis: 250000
        Call:
          Type: Api
          Properties:
            RestApiId: !Ref Api
            Method: post
            Path: /call
        Mcp:
          Type: Api
          Properties:
            RestApiId: !Ref Api
            Method: post
            Path: /mcp
        # The function only answers 405. Older MCP clients take that for "no stream", and the gateway's 403 for a failure.
        McpStream:
          Type: Api
          Properties:
            RestApiId: !Ref Api
            Method: get
            Path: /mcp
            Auth: { Authorizer: NONE }
        # Open, since people must load the page before they can sign in. It holds no data.
        Page:
          Type: Api
          Properties:
            RestApiId: !Ref Api
            Method: get
            Path: /
            Auth: { Authorizer: NONE }
        # A method has one authorizer, so the page has its own copies of three routes.
        AppAskStream:
          Type: Api
          Properties:
            RestApiId: !Ref Api
            Method: post
            Path: /app/ask/stream
            Auth: { Authorizer: SignIn }
            ResponseTransferMode: RESPONSE_STREAM
            TimeoutInMillis: 250000
        AppCall:
          Type: Api
          Properties:
            RestApiId: !Ref Api
            Method: post
            Path: /app/call
            Auth: { Authorizer: SignIn }
        AppExport:
          Type: Api
          Properties:
            RestApiId: !Ref Api
            Method: post
            Path: /app/export
            Auth: { Authorizer: SignIn }
            ResponseTransferMode: RESPONSE_STREAM
            TimeoutInMillis: 250000

  Api:
    Type: AWS::Serverless::Api
    Properties:
      StageName: v1
      # Without this SAM also deploys a stage named "Stage", which has no throttle.
      OpenApiVersion: 3.0.1
      # An edge-optimised API cuts a stream that is silent for 30 seconds.
      EndpointConfiguration: { Type: REGIONAL }
      MethodSettings:
        - ResourcePath: /*
          HttpMethod: "*"
          ThrottlingRateLimit: !Ref RequestsPerSecond
          ThrottlingBurstLimit: 5
        # These spend no tokens, and come many at once: MCP's handshake is followed by calls in parallel.
        - { ResourcePath: /~1mcp, HttpMethod: POST, ThrottlingRateLimit: !Ref CallsPerSecond, ThrottlingBurstLimit: 30 }
        - { ResourcePath: /~1mcp, HttpMethod: GET, ThrottlingRateLimit: !Ref CallsPerSecond, ThrottlingBurstLimit: 30 }
        - { ResourcePath: /~1call, HttpMethod: POST, ThrottlingRateLimit: !Ref CallsPerSecond, ThrottlingBurstLimit: 30 }
        - { ResourcePath: /~1app~1call, HttpMethod: POST, ThrottlingRateLimit: !Ref CallsPerSecond, ThrottlingBurstLimit: 30 }
      Auth:
        DefaultAuthorizer: AWS_IAM
        # By default callers would need the right to invoke the function, and with it could forge their identity.
        InvokeRole: NONE
        Authorizers:
          SignIn:
            UserPoolArn: !If
              - MakePool
              - !GetAtt UserPool.Arn
              - !Sub arn:${AWS::Partition}:cognito-idp:${AWS::Region}:${AWS::AccountId}:userpool/${UserPoolId}
      # As the function's variables these would close a cycle: function, client, API, function.
      Variables:
        signInClientId: !Ref PageClient
        signInUrl: !If
          - MakePool
          - !Sub https://${SignInDomain}.auth.${AWS::Region}.amazoncognito.com
          - !Sub https://${UserPoolDomain}

  Logs:
    Type: AWS::Logs::LogGroup
    Properties:
      RetentionInDays: 90

  # Written out because the role that SAM makes may write to every log group.
  Role:
    Type: AWS::IAM::Role
    Properties:
      AssumeRolePolicyDocument:
        Version: "2012-10-17"
        Statement:
          - Effect: Allow
            Principal: { Service: lambda.amazonaws.com }
            Action: sts:AssumeRole
      Policies:
        - PolicyName: dynask
          PolicyDocument:
            Version: "2012-10-17"
            Statement:
              - Effect: Allow
                Action: [logs:CreateLogStream, logs:PutLogEvents]
                Resource: !GetAtt Logs.Arn
              - !If
                - Bedrock
                - Effect: Allow
                  Action: [bedrock:InvokeModel, bedrock:InvokeModelWithResponseStream]
                  Resource: !Sub arn:${AWS::Partition}:bedrock:${AWS::Region}:${AWS::AccountId}:inference-profile/${BedrockProfile}.anthropic.${Model}
                - Effect: Allow
                  Action: secretsmanager:GetSecretValue
                  Resource: !If [HasSecret, !Ref ApiKeySecretArn, !Ref ApiKeySecret]
              # A profile also needs the model in each Region that it may choose, and a global one the model with no
              # Region. The condition keeps the role from calling the model there by itself.
              - !If
                - Bedrock
                - Effect: Allow
                  Action: [bedrock:InvokeModel, bedrock:InvokeModelWithResponseStream]
                  Resource:
                    - !Sub arn:${AWS::Partition}:bedrock:*::foundation-model/anthropic.${Model}
                    - !Sub arn:${AWS::Partition}:bedrock:::foundation-model/anthropic.${Model}
                  Condition:
                    StringEquals:
                      bedrock:InferenceProfileArn: !Sub arn:${AWS::Partition}:bedrock:${AWS::Region}:${AWS::AccountId}:inference-profile/${BedrockProfile}.anthropic.${Model}
                - !Ref AWS::NoValue
              - !If
                - HasTableKey
                - Effect: Allow
                  Action: kms:Decrypt
                  Resource: !Split [",", !Ref TableKeyArn]
                  Condition:
                    StringEquals:
                      kms:ViaService: !Sub dynamodb.${AWS::Region}.amazonaws.com
                - !Ref AWS::NoValue

  # Scan lists an index's partitions, which proves that a read missed none.
  # Fn::Join turns any number of names into ARNs, but takes only a literal delimiter. So the ARNs have wildcards for the
  # Region and the account, and the condition names both.
  TableReads:
    Type: AWS::IAM::RolePolicy
    Condition: OwnTables
    Properties:
      RoleName: !Ref Role
      PolicyName: read
      PolicyDocument:
        Version: "2012-10-17"
        Statement:
          - Effect: Allow
            Action: [dynamodb:Query, dynamodb:Scan, dynamodb:BatchGetItem, dynamodb:DescribeTable]
            Resource: !Split
              - ","
              - !Sub
                - arn:*:dynamodb:*:*:table/${Names},arn:*:dynamodb:*:*:table/${Indexes}/index/*
                - Names: !Join [",arn:*:dynamodb:*:*:table/", !Split [",", !Ref Tables]]
                  Indexes: !Join ["/index/*,arn:*:dynamodb:*:*:table/", !Split [",", !Ref Tables]]
            Condition:
              StringEquals: { aws:RequestedRegion: !Ref AWS::Region }
              StringEqualsIfExists: { aws:ResourceAccount: !Ref AWS::AccountId }

  # Made empty, so that the key never passes through CloudFormation or samconfig.toml.
  ApiKeySecret:
    Type: AWS::SecretsManager::Secret
    Condition: MakeSecret
    Properties:
      Description: !Sub The Anthropic API key of ${AWS::StackName}

  UserPool:
    Type: AWS::Cognito::UserPool
    Condition: MakePool
    Properties:
      # A REST API's Cognito authorizer refuses the tokens of the updated issuer.
      IssuerConfiguration: { Type: ORIGINAL }
      AdminCreateUserConfig: { AllowAdminCreateUserOnly: true }
      UsernameAttributes: [email]
      UsernameConfiguration: { CaseSensitive: false }
      AutoVerifiedAttributes: [email]
      AccountRecoverySetting:
        RecoveryMechanisms: [{ Name: verified_email, Priority: 1 }]
      Policies:
        PasswordPolicy: { MinimumLength: 12 }
      Schema:
        # Mutable, so that an administrator can move someone to another store.
        - { Name: store_id, AttributeDataType: String, Mutable: true }

  SignInDomain:
    Type: AWS::Cognito::UserPoolDomain
    Condition: MakePool
    Properties:
      UserPoolId: !Ref UserPool
      # The prefix must be unique in the Region and in lower case, as an API's id is.
      Domain: !Sub dynask-${Api}
      ManagedLoginVersion: 1

  PageClient:
    Type: AWS::Cognito::UserPoolClient
    Properties:
      UserPoolId: !If [MakePool, !Ref UserPool, !Ref UserPoolId]
      GenerateSecret: false
      PreventUserExistenceErrors: ENABLED
      SupportedIdentityProviders: !If [MakePool, [COGNITO], !Ref UserPoolProviders]
      CallbackURLs: [!Sub "https://${Api}.execute-api.${AWS::Region}.amazonaws.com/v1/"]
      LogoutURLs: [!Sub "https://${Api}.execute-api.${AWS::Region}.amazonaws.com/v1/"]
      AllowedOAuthFlowsUserPoolClient: true
      AllowedOAuthFlows: [code]
      # Claims decide which rows a person sees, so nobody may edit their own. Any other auth flow, or the admin
      # scope, would give out a token that can call UpdateUserAttributes.
      AllowedOAuthScopes: [openid]
      ExplicitAuthFlows: [ALLOW_REFRESH_TOKEN_AUTH]
      # An empty list would mean every attribute, so it names a harmless one.
      WriteAttributes: !If [MakePool, [locale], !Ref UserPoolWritable]
      # Cognito's documents disagree on whether a client with no list may read custom attributes.
      ReadAttributes: !If
        - MakePool
        - [email, email_verified, locale, "custom:store_id"]
        - !If [HasReadable, !Split [",", !Ref UserPoolReadable], !Ref AWS::NoValue]

  # The connector has a gateway of its own. A client looks for /.well-known at the root of the host, where a REST API
  # has its stage, and the header that could point elsewhere is renamed on its way out of a function.
  ConnectorApi:
    Type: AWS::ApiGatewayV2::Api
    Condition: HasConnector
    Properties:
      Name: !Sub ${AWS::StackName}-connector
      ProtocolType: HTTP

  ConnectorStage:
    Type: AWS::ApiGatewayV2::Stage
    Condition: HasConnector
    Properties:
      ApiId: !Ref ConnectorApi
      StageName: $default
      AutoDeploy: true
      DefaultRouteSettings: { ThrottlingRateLimit: !Ref CallsPerSecond, ThrottlingBurstLimit: 30 }
      StageVariables:
        connectorOrigin: !GetAtt ConnectorApi.ApiEndpoint
        connectorClientId: !Ref ConnectorClient
        signInUrl: !If
          - MakePool
          - !Sub https://${SignInDomain}.auth.${AWS::Region}.amazoncognito.com
          - !Sub https://${UserPoolDomain}

  ConnectorIntegration:
    Type: AWS::ApiGatewayV2::Integration
    Condition: HasConnector
    Properties:
      ApiId: !Ref ConnectorApi
      IntegrationType: AWS_PROXY
      IntegrationUri: !GetAtt Function.Arn
      PayloadFormatVersion: "2.0"

  ConnectorPermission:
    Type: AWS::Lambda::Permission
    Condition: HasConnector
    Properties:
      FunctionName: !Ref Function
      Action: lambda:InvokeFunction
      Principal: apigateway.amazonaws.com
      SourceArn: !Sub arn:${AWS::Partition}:execute-api:${AWS::Region}:${AWS::AccountId}:${ConnectorApi}/*

  ConnectorAuthorizer:
    Type: AWS::ApiGatewayV2::Authorizer
    Condition: HasConnector
    Properties:
      ApiId: !Ref ConnectorApi
      Name: SignIn
      AuthorizerType: JWT
      IdentitySource: [$request.header.Authorization]
      JwtConfiguration:
        Issuer: !If
          - MakePool
          - !Sub https://cognito-idp.${AWS::Region}.amazonaws.com/${UserPool}
          - !Sub https://cognito-idp.${AWS::Region}.amazonaws.com/${UserPoolId}
        # Managed login binds a token to the address. The classic pages do not, and the gateway then reads client_id.
        Audience: [!Sub "${ConnectorApi.ApiEndpoint}/mcp", !Ref ConnectorClient]

  ConnectorMcpRoute:
    Type: AWS::ApiGatewayV2::Route
    Condition: HasConnector
    Properties:
      ApiId: !Ref ConnectorApi
      RouteKey: ANY /mcp
      Target: !Sub integrations/${ConnectorIntegration}
      AuthorizationType: JWT
      AuthorizerId: !Ref ConnectorAuthorizer
      # An ID token has no scope, so this admits only access tokens.
      AuthorizationScopes: [openid]

  # Open, since these documents tell a client where to sign in. They hold no data.
  ConnectorDiscoveryRoute:
    Type: AWS::ApiGatewayV2::Route
    Condition: HasConnector
    Properties:
      ApiId: !Ref ConnectorApi
      RouteKey: GET /.well-known/{document+}
      Target: !Sub integrations/${ConnectorIntegration}
      AuthorizationType: NONE

  # An MCP client names this address as its token's resource, and Cognito may refuse one that the pool does not know.
  ConnectorResource:
    Type: AWS::Cognito::UserPoolResourceServer
    Condition: HasConnector
    Properties:
      UserPoolId: !If [MakePool, !Ref UserPool, !Ref UserPoolId]
      Identifier: !Sub ${ConnectorApi.ApiEndpoint}/mcp
      Name: !Sub ${AWS::StackName} connector

  # Cognito lets no client register itself. This one is as closely confined as the page's, for the same reasons.
  ConnectorClient:
    Type: AWS::Cognito::UserPoolClient
    Condition: HasConnector
    Properties:
      UserPoolId: !If [MakePool, !Ref UserPool, !Ref UserPoolId]
      GenerateSecret: false
      PreventUserExistenceErrors: ENABLED
      SupportedIdentityProviders: !If [MakePool, [COGNITO], !Ref UserPoolProviders]
      CallbackURLs: !Ref ConnectorCallbacks
      AllowedOAuthFlowsUserPoolClient: true
      AllowedOAuthFlows: [code]
      AllowedOAuthScopes: [openid]
      # MCP asks for rotation, which a pool on the Lite plan lacks. So only the stack's own pool has it.
      RefreshTokenRotation: !If [MakePool, { Feature: ENABLED, RetryGracePeriodSeconds: 30 }, !Ref AWS::NoValue]
      # Rotation excludes the refresh flow, and an empty list would open the default ones. The admin flow needs IAM rights.
      ExplicitAuthFlows: !If [MakePool, [ALLOW_ADMIN_USER_PASSWORD_AUTH], [ALLOW_REFRESH_TOKEN_AUTH]]
      WriteAttributes: !If [MakePool, [locale], !Ref UserPoolWritable]
      ReadAttributes: !If
        - MakePool
        - [email, email_verified, locale, "custom:store_id"]
        - !If [HasReadable, !Split [",", !Ref UserPoolReadable], !Ref AWS::NoValue]

  # The functions derive the names of the workgroups and the database from this bucket's, which ends in the stack's UUID.
  CopyBucket:
    Type: AWS::S3::Bucket
    Condition: HasCopy
    Properties:
      BucketName: !Sub
        - dynask-${Uuid}
        - Uuid: !Select [2, !Split ["/", !Ref AWS::StackId]]
      PublicAccessBlockConfiguration:
        BlockPublicAcls: true
        BlockPublicPolicy: true
        IgnorePublicAcls: true
        RestrictPublicBuckets: true
      # It has no versions, or a deleted item would live on in them.
      LifecycleConfiguration:
        Rules:
          - { Id: results, Status: Enabled, Prefix: results/, ExpirationInDays: 1 }
          # The sync deletes these itself, unless it has stopped.
          - { Id: work, Status: Enabled, Prefix: work/, ExpirationInDays: 7 }
          - { Id: uploads, Status: Enabled, AbortIncompleteMultipartUpload: { DaysAfterInitiation: 1 } }

  CopyBucketPolicy:
    Type: AWS::S3::BucketPolicy
    Condition: HasCopy
    Properties:
      Bucket: !Ref CopyBucket
      PolicyDocument:
        Version: "2012-10-17"
        Statement:
          - Effect: Deny
            Principal: "*"
            Action: s3:*
            Resource: [!GetAtt CopyBucket.Arn, !Sub "${CopyBucket.Arn}/*"]
            Condition:
              Bool: { aws:SecureTransport: "false" }

  CopyDatabase:
    Type: AWS::Glue::Database
    Condition: HasCopy
    Properties:
      CatalogId: !Ref AWS::AccountId
      DatabaseInput:
        Name: !Join [_, !Split ["-", !Ref CopyBucket]]

  AskWorkGroup:
    Type: AWS::Athena::WorkGroup
    Condition: HasCopy
    Properties:
      Name: !Sub ${CopyBucket}-ask
      RecursiveDeleteOption: true
      WorkGroupConfiguration:
        EnforceWorkGroupConfiguration: true
        EngineVersion: { SelectedEngineVersion: Athena engine version 3 }
        BytesScannedCutoffPerQuery: !Sub ${MaxScanMegabytes}000000
        ResultConfiguration:
          OutputLocation: !Sub s3://${CopyBucket}/results/ask/

  SyncWorkGroup:
    Type: AWS::Athena::WorkGroup
    Condition: HasCopy
    Properties:
      Name: !Sub ${CopyBucket}-sync
      RecursiveDeleteOption: true
      WorkGroupConfiguration:
        EnforceWorkGroupConfiguration: true
        EngineVersion: { SelectedEngineVersion: Athena engine version 3 }
        ResultConfiguration:
          OutputLocation: !Sub s3://${CopyBucket}/results/sync/

  # Athena acts with its caller's rights, so no statement from this role can change the copy.
  CopyReads:
    Type: AWS::IAM::RolePolicy
    Condition: HasCopy
    Properties:
      RoleName: !Ref Role
      PolicyName: copy
      PolicyDocument:
        Version: "2012-10-17"
        Statement:
          - Effect: Allow
            Action: [athena:StartQueryExecution, athena:GetQueryExecution, athena:StopQueryExecution]
            Resource: !Sub arn:${AWS::Partition}:athena:${AWS::Region}:${AWS::AccountId}:workgroup/${AskWorkGroup}
          - Effect: Allow
            Action: [glue:GetDatabase, glue:GetDatabases, glue:GetTable, glue:GetTables, glue:GetPartitions]
            Resource:
              - !Sub arn:${AWS::Partition}:glue:${AWS::Region}:${AWS::AccountId}:catalog
              - !Sub arn:${AWS::Partition}:glue:${AWS::Region}:${AWS::AccountId}:database/${CopyDatabase}
              - !Sub arn:${AWS::Partition}:glue:${AWS::Region}:${AWS::AccountId}:table/${CopyDatabase}/*
          # Without ListBucket, S3 answers 403 for a copy's state that does not exist yet.
          - Effect: Allow
            Action: [s3:GetBucketLocation, s3:ListBucket, s3:ListBucketMultipartUploads]
            Resource: !GetAtt CopyBucket.Arn
          - Effect: Allow
            Action: s3:GetObject
            Resource: [!Sub "${CopyBucket.Arn}/state/*", !Sub "${CopyBucket.Arn}/tables/*"]
          - Effect: Allow
            Action: [s3:GetObject, s3:PutObject, s3:AbortMultipartUpload, s3:ListMultipartUploadParts]
            Resource: !Sub ${CopyBucket.Arn}/results/ask/*

  # SAM compiles once for both functions while their Metadata, CodeUri, Handler, Runtime and Architectures agree.
  SyncFunction:
    Type: AWS::Serverless::Function
    Condition: HasCopy
    Metadata:
      BuildMethod: rust-cargolambda
      BuildProperties:
        Binary: dynask
    Properties:
      CodeUri: .
      Handler: bootstrap
      Runtime: provided.al2023
      Architectures: [!Ref Architecture]
      Layers: [!Ref Config]
      MemorySize: 2048
      Timeout: 900
      Role: !GetAtt SyncRole.Arn
      LoggingConfig:
        LogGroup: !Ref SyncLogs
        LogFormat: JSON
        ApplicationLogLevel: INFO
      Environment:
        Variables:
          DYNASK_SYNC: "1"
          DYNASK_CONFIG: /opt/dynask.toml
          DYNASK_COPY: !Ref CopyBucket
          DYNASK_TABLES: !Ref TableMapping
      # The next run is the retry.
      EventInvokeConfig: { MaximumRetryAttempts: 0, MaximumEventAgeInSeconds: 900 }
      Events:
        Schedule:
          Type: Schedule
          Properties:
            Schedule: rate(30 minutes)

  SyncLogs:
    Type: AWS::Logs::LogGroup
    Condition: HasCopy
    Properties:
      RetentionInDays: 90

  SyncRole:
    Type: AWS::IAM::Role
    Condition: HasCopy
    Properties:
      AssumeRolePolicyDocument:
        Version: "2012-10-17"
        Statement:
          - Effect: Allow
            Principal: { Service: lambda.amazonaws.com }
            Action: sts:AssumeRole
      Policies:
        - PolicyName: sync
          PolicyDocument:
            Version: "2012-10-17"
            Statement:
              - Effect: Allow
                Action: [logs:CreateLogStream, logs:PutLogEvents]
                Resource: !GetAtt SyncLogs.Arn
              # The wildcards and their condition are as in TableReads.
              - Effect: Allow
                Action:
                  - dynamodb:DescribeTable
                  - dynamodb:DescribeContinuousBackups
                  - dynamodb:ExportTableToPointInTime
                  - dynamodb:DescribeExport
                Resource: !Split
                  - ","
                  - !Sub
                    - arn:*:dynamodb:*:*:table/${Names},arn:*:dynamodb:*:*:table/${Exports}/export/*
                    - Names: !Join [",arn:*:dynamodb:*:*:table/", !Split [",", !Ref CopyTables]]
                      Exports: !Join ["/export/*,arn:*:dynamodb:*:*:table/", !Split [",", !Ref CopyTables]]
                Condition:
                  StringEquals: { aws:RequestedRegion: !Ref AWS::Region }
                  StringEqualsIfExists: { aws:ResourceAccount: !Ref AWS::AccountId }
              - !If
                - HasTableKey
                - Effect: Allow
                  Action: [kms:Decrypt, kms:DescribeKey]
                  Resource: !Split [",", !Ref TableKeyArn]
                  Condition:
                    StringEquals:
                      kms:ViaService: !Sub dynamodb.${AWS::Region}.amazonaws.com
                - !Ref AWS::NoValue
              - Effect: Allow
                Action: [s3:GetBucketLocation, s3:ListBucket, s3:ListBucketMultipartUploads]
                Resource: !GetAtt CopyBucket.Arn
              - Effect: Allow
                Action:
                  - s3:GetObject
                  - s3:PutObject
                  - s3:DeleteObject
                  - s3:AbortMultipartUpload
                  - s3:ListMultipartUploadParts
                Resource:
                  - !Sub ${CopyBucket.Arn}/state/*
                  - !Sub ${CopyBucket.Arn}/tables/*
                  - !Sub ${CopyBucket.Arn}/work/*
                  - !Sub ${CopyBucket.Arn}/results/sync/*
              # DynamoDB writes an export with its caller's rights, and asks for this one too.
              - Effect: Allow
                Action: s3:PutObjectAcl
                Resource: !Sub ${CopyBucket.Arn}/work/*
              - Effect: Allow
                Action: [athena:StartQueryExecution, athena:GetQueryExecution, athena:StopQueryExecution]
                Resource: !Sub arn:${AWS::Partition}:athena:${AWS::Region}:${AWS::AccountId}:workgroup/${SyncWorkGroup}
              - Effect: Allow
                Action: athena:ListTableMetadata
                Resource: !Sub arn:${AWS::Partition}:athena:${AWS::Region}:${AWS::AccountId}:datacatalog/AwsDataCatalog
              - Effect: Allow
                Action:
                  - glue:GetDatabase
                  - glue:GetDatabases
                  - glue:GetTable
                  - glue:GetTables
                  - glue:GetPartition
                  - glue:GetPartitions
                  - glue:CreateTable
                  - glue:UpdateTable
                  - glue:DeleteTable
                  - glue:DeletePartition
                Resource:
                  - !Sub arn:${AWS::Partition}:glue:${AWS::Region}:${AWS::AccountId}:catalog
                  - !Sub arn:${AWS::Partition}:glue:${AWS::Region}:${AWS::AccountId}:database/${CopyDatabase}
                  - !Sub arn:${AWS::Partition}:glue:${AWS::Region}:${AWS::AccountId}:table/${CopyDatabase}/*

  # Three hours leave a first load time to end. Silence counts as behind, so without the warm-up a new alarm would fire
  # on the hours before it was made.
  CopyAlarm:
    Type: AWS::CloudWatch::Alarm
    Condition: HasCopy
    Properties:
      AlarmDescription: For three hours a copy has been absent or too old, or the sync has failed or not run. Its log says why.
      Namespace: dynask
      MetricName: CopiesBehind
      Dimensions: [{ Name: FunctionName, Value: !Ref SyncFunction }]
      Statistic: Minimum
      Period: 3600
      EvaluationPeriods: 3
      ComparisonOperator: GreaterThanThreshold
      Threshold: 0
      TreatMissingData: breaching
      WarmUpConfiguration: { WarmUpPeriodDurationInMinutes: 180, OnlyStartEvaluatingAfterWarmUpPeriodEnds: true }
      AlarmActions: !If [Notify, [!Ref AlarmTopicArn], !Ref AWS::NoValue]

  # The function answers its own faults with a 5xx or inside a stream, which Lambda counts as success.
  ErrorsAlarm:
    Type: AWS::CloudWatch::Alarm
    Properties:
      AlarmDescription: A question failed. Its log line gives the cause.
      Namespace: dynask
      MetricName: Errors
      Dimensions: [{ Name: FunctionName, Value: !Ref Function }]
      Statistic: Sum
      Period: 300
      EvaluationPeriods: 1
      ComparisonOperator: GreaterThanThreshold
      Threshold: 0
      TreatMissingData: notBreaching
      AlarmActions: !If [Notify, [!Ref AlarmTopicArn], !Ref AWS::NoValue]

  # A function that dies prints no metrics of its own.
  CrashesAlarm:
    Type: AWS::CloudWatch::Alarm
    Properties:
      AlarmDescription: The function failed to start, ran out of memory or time, or refused a direct invoke.
      Namespace: AWS/Lambda
      MetricName: Errors
      Dimensions: [{ Name: FunctionName, Value: !Ref Function }]
      Statistic: Sum
      Period: 300
      EvaluationPeriods: 1
      ComparisonOperator: GreaterThanThreshold
      Threshold: 0
      TreatMissingData: notBreaching
      AlarmActions: !If [Notify, [!Ref AlarmTopicArn], !Ref AWS::NoValue]

  # One partial reply is usually one wide question; several point to a limit or a table.
  PartialAlarm:
    Type: AWS::CloudWatch::Alarm
    Properties:
      AlarmDescription: Five or more replies in an hour were partial. Their log lines name the limit or fault.
      Namespace: dynask
      MetricName: Partial
      Dimensions: [{ Name: FunctionName, Value: !Ref Function }]
      Statistic: Sum
      Period: 3600
      EvaluationPeriods: 1
      ComparisonOperator: GreaterThanOrEqualToThreshold
      Threshold: 5
      TreatMissingData: notBreaching
      AlarmActions: !If [Notify, [!Ref AlarmTopicArn], !Ref AWS::NoValue]

  TokensAlarm:
    Type: AWS::CloudWatch::Alarm
    Properties:
      AlarmDescription: Questions used more tokens in an hour than AlarmTokensPerHour. The log lines name the callers.
      Namespace: dynask
      MetricName: Tokens
      Dimensions: [{ Name: FunctionName, Value: !Ref Function }]
      Statistic: Sum
      Period: 3600
      EvaluationPeriods: 1
      ComparisonOperator: GreaterThanThreshold
      Threshold: !Ref AlarmTokensPerHour
      TreatMissingData: notBreaching
      AlarmActions: !If [Notify, [!Ref AlarmTopicArn], !Ref AWS::NoValue]

  # CloudFormation names the sample tables, so they cannot clash with a real Orders table.
  SampleOrders:
    Type: AWS::DynamoDB::Table
    Condition: SampleShop
    Properties:
      BillingMode: PAY_PER_REQUEST
      AttributeDefinitions:
        - { AttributeName: order_id, AttributeType: S }
        - { AttributeName: order_date, AttributeType: S }
        - { AttributeName: ship_date, AttributeType: S }
        - { AttributeName: customer_id, AttributeType: S }
        - { AttributeName: ordered_at, AttributeType: S }
      KeySchema: [{ AttributeName: order_id, KeyType: HASH }]
      GlobalSecondaryIndexes:
        - IndexName: DateIndex
          KeySchema: [{ AttributeName: order_date, KeyType: HASH }, { AttributeName: ordered_at, KeyType: RANGE }]
          Projection: { ProjectionType: ALL }
        - IndexName: ShipDateIndex
          KeySchema: [{ AttributeName: ship_date, KeyType: HASH }, { AttributeName: ordered_at, KeyType: RANGE }]
          Projection: { ProjectionType: ALL }
        - IndexName: CustomerIndex
          KeySchema: [{ AttributeName: customer_id, KeyType: HASH }, { AttributeName: ordered_at, KeyType: RANGE }]
          Projection: { ProjectionType: ALL }

  SampleCustomers:
    Type: AWS::DynamoDB::Table
    Condition: SampleShop
    Properties:
      BillingMode: PAY_PER_REQUEST
      AttributeDefinitions: [{ AttributeName: customer_id, AttributeType: S }]
      KeySchema: [{ AttributeName: customer_id, KeyType: HASH }]

  SampleProducts:
    Type: AWS::DynamoDB::Table
    Condition: SampleShop
    Properties:
      BillingMode: PAY_PER_REQUEST
      AttributeDefinitions: [{ AttributeName: product_id, AttributeType: S }]
      KeySchema: [{ AttributeName: product_id, KeyType: HASH }]

  SampleReads:
    Type: AWS::IAM::RolePolicy
    Condition: SampleShop
    Properties:
      RoleName: !Ref Role
      PolicyName: sample-shop
      PolicyDocument:
        Version: "2012-10-17"
        Statement:
          - Effect: Allow
            Action: [dynamodb:Query, dynamodb:Scan, dynamodb:BatchGetItem, dynamodb:DescribeTable]
            Resource:
              - !GetAtt SampleOrders.Arn
              - !Sub ${SampleOrders.Arn}/index/*
              - !GetAtt SampleCustomers.Arn
              - !GetAtt SampleProducts.Arn

Outputs:
  Url:
    Description: The page, and the base of every route.
    Value: !Sub https://${Api}.execute-api.${AWS::Region}.amazonaws.com/v1/
  InvokeArn:
    Description: Grant execute-api:Invoke on this to the programs that may ask.
    Value: !Sub arn:${AWS::Partition}:execute-api:${AWS::Region}:${AWS::AccountId}:${Api}/v1/POST/*
  ApiKeySecret:
    Condition: MakeSecret
    Description: Put the Anthropic key in this secret.
    Value: !Ref ApiKeySecret
  SampleTables:
    Condition: SampleShop
    Description: The value of DYNASK_TABLES for dynask seed.
    Value: !Sub Orders=${SampleOrders},Customers=${SampleCustomers},Products=${SampleProducts}
  UserPool:
    Description: The pool that people sign in to.
    Value: !If [MakePool, !Ref UserPool, !Ref UserPoolId]
  SignInUrl:
    Description: That pool's sign-in pages.
    Value: !If
      - MakePool
      - !Sub https://${SignInDomain}.auth.${AWS::Region}.amazoncognito.com
      - !Sub https://${UserPoolDomain}
  PageClient:
    Description: The page's app client in that pool.
    Value: !Ref PageClient
  ConnectorUrl:
    Condition: HasConnector
    Description: The address to add to Claude as a custom connector.
    Value: !Sub ${ConnectorApi.ApiEndpoint}/mcp
  ConnectorClient:
    Condition: HasConnector
    Description: The OAuth client id to give with it.
    Value: !Ref ConnectorClient
  Copy:
    Condition: HasCopy
    Description: The copy's bucket, and the value of DYNASK_COPY for the command line.
    Value: !Ref CopyBucket
  SyncFunction:
    Condition: HasCopy
    Description: The function that keeps the copy up to date.
    Value: !Ref SyncFunction
  SyncLogGroup:
    Condition: HasCopy
    Description: The log of that function.
    Value: !Ref SyncLogs
  Function:
    Description: The function that answers, by whose name the metrics go.
    Value: !Ref Function
  LogGroup:
    Description: One line for each question.
    Value: !Ref Logs

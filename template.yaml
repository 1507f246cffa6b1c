AWSTemplateFormatVersion: "2010-09-09"
Description: dynask answers plain-language questions from DynamoDB through Claude.
# AWS::LanguageExtensions would shorten the table grants, but plain `sam build` crashes on its Fn::ForEach.
Transform: AWS::Serverless-2016-10-31

# `sam deploy --guided` asks in this order, so what a first deploy may change comes first.
Parameters:
  Tables:
    Type: String
    Default: sample-shop
    Description: The tables to read, with commas between them. With sample-shop, the stack makes the sample's instead.
    AllowedPattern: "[A-Za-z0-9_.-]{3,255}(,[A-Za-z0-9_.-]{3,255}){0,7}"
    ConstraintDescription: must be sample-shop, or one to eight table names with commas and no spaces between them
  TableMapping:
    Type: String
    Default: ""
    Description: Real names for the tables in dynask.toml, where they differ, as in Orders=Orders-staging.
    AllowedPattern: "([A-Za-z0-9_.-]+=[A-Za-z0-9_.-]+(,[A-Za-z0-9_.-]+=[A-Za-z0-9_.-]+)*)?"
    ConstraintDescription: must be empty, or CONFIG_NAME=REAL_NAME pairs with commas between them
  TableKeyArn:
    Type: String
    Default: ""
    Description: The customer-managed KMS key of your tables, if they have one.
    AllowedPattern: "(arn:aws[a-z-]*:kms:[a-z0-9-]+:[0-9]{12}:key/[A-Za-z0-9-]+)?"
    ConstraintDescription: must be empty or a key's ARN, not an alias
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
    Description: On Bedrock, this model's global inference profile is used.
    AllowedPattern: "claude-[a-z0-9:-]+"
    ConstraintDescription: must start with claude-, since the role is granted only that model's global profile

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
  RequestsPerSecond:
    Type: Number
    Default: 0.5
    Description: The gateway's throttle on each route, with bursts of five.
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
  Reserve: !Not [!Equals [!Ref ReservedConcurrency, "0"]]
  Notify: !Not [!Equals [!Ref AlarmTopicArn, ""]]

Resources:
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
          DYNASK_PROVIDER: !Ref Provider
          DYNASK_MODEL: !Ref Model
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
        Mcp:
          Type: Api
          Properties:
            RestApiId: !Ref Api
            Method: post
            Path: /mcp
        # Open, since people must load the page before they can sign in. It holds no data.
        Page:
          Type: Api
          Properties:
            RestApiId: !Ref Api
            Method: get
            Path: /
            Auth: { Authorizer: NONE }
        # A method has one authorizer, so the page has its own copies of two routes.
        AppAskStream:
          Type: Api
          Properties:
            RestApiId: !Ref Api
            Method: post
            Path: /app/ask/stream
            Auth: { Authorizer: SignIn }
            ResponseTransferMode: RESPONSE_STREAM
            TimeoutInMillis: 250000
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
                  # A global profile is authorised three times: itself, the model here, and the model with no Region.
                  Resource:
                    - !Sub arn:${AWS::Partition}:bedrock:${AWS::Region}:${AWS::AccountId}:inference-profile/global.anthropic.${Model}
                    - !Sub arn:${AWS::Partition}:bedrock:${AWS::Region}::foundation-model/anthropic.${Model}
                    - !Sub arn:${AWS::Partition}:bedrock:::foundation-model/anthropic.${Model}
                - Effect: Allow
                  Action: secretsmanager:GetSecretValue
                  Resource: !If [HasSecret, !Ref ApiKeySecretArn, !Ref ApiKeySecret]
              - !If
                - HasTableKey
                - Effect: Allow
                  Action: kms:Decrypt
                  Resource: !Ref TableKeyArn
                  Condition:
                    StringEquals:
                      kms:ViaService: !Sub dynamodb.${AWS::Region}.amazonaws.com
                - !Ref AWS::NoValue

  # Scan lists an index's partitions, which proves that a read missed none.
  # Fn::Join takes only a literal delimiter, so it would need wildcards for the Region and the account. Hence eight
  # slots, with the list repeated so that each one holds a name.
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
              - " "
              - !Sub
                - >-
                  ${Arn}/${T0} ${Arn}/${T0}/index/* ${Arn}/${T1} ${Arn}/${T1}/index/*
                  ${Arn}/${T2} ${Arn}/${T2}/index/* ${Arn}/${T3} ${Arn}/${T3}/index/*
                  ${Arn}/${T4} ${Arn}/${T4}/index/* ${Arn}/${T5} ${Arn}/${T5}/index/*
                  ${Arn}/${T6} ${Arn}/${T6}/index/* ${Arn}/${T7} ${Arn}/${T7}/index/*
                - Arn: !Sub arn:${AWS::Partition}:dynamodb:${AWS::Region}:${AWS::AccountId}:table
                  T0: !Select [0, !Split [",", !Ref Tables]]
                  T1: !Select [1, !Split [",", !Sub "${Tables},${Tables}"]]
                  T2: !Select [2, !Split [",", !Sub "${Tables},${Tables},${Tables}"]]
                  T3: !Select [3, !Split [",", !Sub "${Tables},${Tables},${Tables},${Tables}"]]
                  T4: !Select [4, !Split [",", !Sub "${Tables},${Tables},${Tables},${Tables},${Tables}"]]
                  T5: !Select [5, !Split [",", !Sub "${Tables},${Tables},${Tables},${Tables},${Tables},${Tables}"]]
                  T6: !Select [6, !Split [",", !Sub "${Tables},${Tables},${Tables},${Tables},${Tables},${Tables},${Tables}"]]
                  T7: !Select [7, !Split [",", !Sub "${Tables},${Tables},${Tables},${Tables},${Tables},${Tables},${Tables},${Tables}"]]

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
      ReadAttributes: !If [MakePool, [email, email_verified, locale, "custom:store_id"], !Ref AWS::NoValue]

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
  PageClient:
    Description: The page's app client in that pool.
    Value: !Ref PageClient
  LogGroup:
    Description: One line for each question.
    Value: !Ref Logs

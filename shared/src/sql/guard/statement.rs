//! Splits a text into the statements that Snowflake would run, and lets only the kinds that read go further.

use sqlparser::tokenizer::{Token, TokenWithSpan};

use super::refusal::Refusal;
use super::syntax::{Tokens, excerpt, without_final_semicolons};

const WRITES: &str = "ALTER COMMENT COPY CREATE DELETE DROP GRANT INSERT MERGE REVOKE TRUNCATE UNDROP UPDATE";
const SESSION_CHANGES: &str = "COMMIT ROLLBACK SET START UNSET USE";
const CODE: &str = "BEGIN CALL DECLARE EXEC EXECUTE";
const FILE_COMMANDS: &str = "GET LIST LS PUT REMOVE RM";

pub enum Read<'a> {
    Query(Tokens<'a>),
    /// The query after EXPLAIN.
    Explain(Tokens<'a>),
    /// SHOW or DESCRIBE.
    Metadata(Tokens<'a>),
}

/// Each stage of the `->>` chain. Snowflake counts a chain as one statement, whatever its stages are.
pub fn reads(tokens: &[TokenWithSpan]) -> Result<Vec<Read<'_>>, Refusal> {
    let tokens = without_final_semicolons(tokens);
    if tokens.is_empty() {
        return Err(Refusal::Empty);
    }
    // That it is a write matters more than that more follows, so this comes first.
    if let Some(refusal) = refusal_of_keyword(Tokens(tokens), 0) {
        return Err(refusal);
    }
    if tokens.iter().any(|token| token.token == Token::SemiColon) {
        return Err(Refusal::SeveralStatements);
    }
    let stages = tokens.split(|token| token.token == Token::LongArrow).map(Tokens);
    let classified = stages.enumerate().map(|(position, stage)| match stage.at(0) {
        Token::Word(_) | Token::LParen => classify(stage),
        Token::EOF => Err(Refusal::MisplacedPipe),
        _ if position > 0 => Err(Refusal::MisplacedPipe),
        _ => classify(stage),
    });
    classified.collect()
}

/// A better reason than a lexical fault, from the tokens before it: file paths and scripts do not lex as queries do.
pub fn reason_before_fault(tokens: Tokens) -> Option<Refusal> {
    let names_stage = tokens.0.iter().any(|token| token.token == Token::AtSign);
    refusal_of_keyword(tokens, 0).or_else(|| names_stage.then(|| Refusal::Files("@".to_owned())))
}

/// The refusal for a statement that starts with the word at `index`, if that word starts one that is not a read.
pub fn refusal_of_keyword(tokens: Tokens, index: usize) -> Option<Refusal> {
    // Only for the message: wherever it stands, a procedure does not parse as a query.
    if tokens.is(index, "WITH") && tokens.is(index + 2, "AS") && tokens.is(index + 3, "PROCEDURE") {
        return Some(Refusal::HiddenCode("WITH ... AS PROCEDURE".to_owned()));
    }
    let refusal = match () {
        () if tokens.is(index, "ALTER") && tokens.is(index + 1, "SESSION") => Refusal::SessionChange,
        () if tokens.is(index, "BEGIN") && tokens.is(index + 1, "TRANSACTION WORK") => Refusal::SessionChange,
        () if tokens.is(index, WRITES) => Refusal::Write,
        () if tokens.is(index, SESSION_CHANGES) => Refusal::SessionChange,
        () if tokens.is(index, CODE) => Refusal::HiddenCode,
        () if tokens.is(index, FILE_COMMANDS) => Refusal::Files,
        () => return None,
    };
    Some(refusal(tokens.word(index)?.value.to_ascii_uppercase()))
}

fn classify(stage: Tokens) -> Result<Read, Refusal> {
    if let Some(refusal) = refusal_of_keyword(stage, 0) {
        Err(refusal)
    } else if starts_query(stage, 0) {
        Ok(Read::Query(stage))
    } else if stage.is(0, "SHOW DESC DESCRIBE") {
        Ok(Read::Metadata(stage))
    } else if stage.is(0, "EXPLAIN") {
        let start = if stage.is(1, "USING") && stage.is(2, "TABULAR JSON TEXT") { 3 } else { 1 };
        starts_query(stage, start).then(|| Read::Explain(Tokens(&stage.0[start..]))).ok_or(Refusal::ExplainOfOther)
    } else {
        Err(Refusal::NotARead(excerpt(&stage.at(0).to_string())))
    }
}

fn starts_query(tokens: Tokens, index: usize) -> bool {
    tokens.is(index, "SELECT WITH VALUES") || *tokens.at(index) == Token::LParen
}
